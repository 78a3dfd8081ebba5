import { allFinished, replaceWithBackup, Serial } from "../../os/index.js";
import type { Core } from "../../store/core.js";
import { syncQueues } from "../queue-sync.js";
import { fingerprint, writeJavaCheckpoint } from "./java-checkpoint.js";
import { encodeState, type StoreState } from "./state-file.js";

/** Recovery replays the log from the last checkpoint, so these bound its work. */
const INTERVAL_BYTES = 32 * 1024 * 1024;
const INTERVAL_MS = 5000;
/**
 * Each busy queue costs a checkpoint a page to write, and the next append a fault. So for this many of them, both
 * intervals grow by their own length.
 */
const QUEUES_PER_INTERVAL = 500;
/** A busy key index, with its scattered slots, costs as much as this many queues. */
const INDEX_AS_QUEUES = 2500;
/** Idle queues cost their rows in the state file. This much of it counts as one busy queue. */
const STATE_BYTES_AS_QUEUE = 2048;

/** Syncs the log, the queues and the index, then saves the state that recovery starts from. */
export class Checkpointer {
  /** The length of the state file. */
  sizeBytes = 0;
  private readonly serial = new Serial();
  private running = 0;
  private last = { endOffset: 0, journalSeq: 0, endedMs: 0, extraMs: 0, stretch: 1 };

  constructor(private readonly core: Core) {}

  get isDue(): boolean {
    const { log, journal, clock } = this.core;
    const { endOffset, journalSeq, endedMs, extraMs, stretch } = this.last;
    const sinceMs = clock.monotonicMs() - endedMs;
    // On a slow disk, what a checkpoint adds to the log's own sync gets half of the time at most.
    if (this.running > 0 || sinceMs < extraMs) return false;
    if (log.endOffset - endOffset >= stretch * INTERVAL_BYTES) return true;
    return sinceMs >= stretch * INTERVAL_MS && (log.endOffset !== endOffset || journal.ledger.seq !== journalSeq);
  }

  /** Covers everything up to the call. Only a store that takes no more writes may ask for `isClosing`. */
  save(isClosing = false): Promise<void> {
    this.running += 1;
    return this.serial.run(() => this.write(isClosing)).finally(() => (this.running -= 1));
  }

  idle(): Promise<void> {
    return this.serial.idle();
  }

  private async write(isClosing: boolean): Promise<void> {
    const { log, index, flusher, journal, health, disk, clock, paths, settings, sizes, topicConfigs } = this.core;
    health.checkNotFailed();
    const indexMs = index.files.findLast((file) => file.freeEntries === 0)?.header.lastTimestamp ?? 0;
    // Later records may share the last one's millisecond, and Java must not count those as synced.
    const syncedMs = Math.max(0, log.lastStoreTimestamp - (isClosing ? 0 : 1));
    const times = { logMs: syncedMs, queuesMs: syncedMs, indexMs };
    const closed = { checkpoint: fingerprint(times), dataVersion: fingerprint(topicConfigs.dataVersion.fields) };
    const state: StoreState = {
      closed: isClosing ? closed : undefined,
      journalSeq: journal.ledger.seq,
      sizes,
      minOffset: log.minOffset,
      endOffset: log.endOffset,
      lastRecordOffset: log.lastRecordOffset,
      sealed: log.sealed.between(log.minOffset, log.endOffset),
      index: index.state,
    };
    const content = encodeState(state, log.topicQueueTable);

    const queues = log.unsyncedQueues();
    const indexCost = index.files.at(-1)?.isDirty ? INDEX_AS_QUEUES : 0;
    const cost = queues.length + indexCost + content.length / STATE_BYTES_AS_QUEUE;
    const stretch = 1 + Math.floor(cost / QUEUES_PER_INTERVAL);

    // Invariant: no `await` lies between taking the state and starting the syncs that make it true.
    const logSynced = flusher.sync().then(() => clock.monotonicMs());
    try {
      await allFinished([logSynced, syncQueues(disk, settings.root, queues), index.sync()]);
    } catch (error) {
      throw health.fail(error);
    }
    const extraMs = clock.monotonicMs() - (await logSynced);
    this.last = { ...this.last, stretch, endedMs: clock.monotonicMs(), extraMs };
    await this.core.reserve.lend(async () => {
      await writeJavaCheckpoint(disk, paths.checkpoint, times, isClosing);
      await replaceWithBackup(disk, paths.state, content);
    });
    this.sizeBytes = content.length;
    this.last = { ...this.last, endOffset: state.endOffset, journalSeq: state.journalSeq };
  }
}
