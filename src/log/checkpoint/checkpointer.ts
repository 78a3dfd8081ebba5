import pLimit from "p-limit";
import { allFinished, isOutOfDescriptors, replaceWithBackup } from "../../os/index.js";
import type { CommitLog } from "../commit-log.js";
import type { Environment } from "../environment.js";
import type { Projection } from "../projection.js";
import { syncQueues } from "../queues/queue-sync.js";
import { fingerprint, writeJavaCheckpoint } from "./java-checkpoint.js";
import { encodeState, STATE_VERSION, type StoreState } from "./state-file.js";

/** Recovery replays the log from the last checkpoint, so these bound its work. */
const INTERVAL_BYTES = 32 * 1024 * 1024;
const INTERVAL_MS = 5000;
/**
 * Each busy queue costs a checkpoint a page to write, and the next append a fault. So for this many of them, both
 * intervals grow by their own length.
 */
const QUEUES_PER_INTERVAL = 500;
/** Idle queues cost their rows in the state file. This much of it counts as one busy queue. */
const STATE_BYTES_AS_QUEUE = 2048;

/** What a checkpoint notes of the rooms above the log. */
interface CatalogMarks {
  readonly hasLatestFormat: boolean;
  readonly ledger: { readonly seq: number };
  readonly topicConfigs: { readonly dataVersion: { readonly fields: object } };
}

/** Syncs the log, the queues and the projections, then saves the state that recovery starts from. */
export class Checkpointer {
  /** The length of the state file. */
  sizeBytes = 0;
  private readonly line = pLimit(1);
  private last = { endOffset: 0, journalSeq: 0, endedMs: 0, extraMs: 0, stretch: 1 };

  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "paths" | "health" | "reserve">,
    private readonly log: CommitLog,
    private readonly marks: CatalogMarks,
    private readonly remembered: Pick<StoreState, "compaction">,
  ) {}

  get isDue(): boolean {
    const { log, marks, line } = this;
    const { endOffset, journalSeq, endedMs, extraMs, stretch } = this.last;
    const sinceMs = this.env.clock.monotonicMs() - endedMs;
    // On a slow disk, what a checkpoint adds to the log's own sync gets half of the time at most.
    if (line.activeCount + line.pendingCount > 0 || sinceMs < extraMs) return false;
    if (log.endOffset - endOffset >= stretch * INTERVAL_BYTES) return true;
    return sinceMs >= stretch * INTERVAL_MS && (log.endOffset !== endOffset || marks.ledger.seq !== journalSeq);
  }

  /** Covers everything up to the call. Only a store that takes no more writes may ask for `isClosing`. */
  save(isClosing = false): Promise<void> {
    return this.line(() => this.write(isClosing));
  }

  idle(): Promise<void> {
    return this.line(() => {});
  }

  private async write(isClosing: boolean): Promise<void> {
    const { disk, clock, paths, health, reserve } = this.env;
    const { log, marks } = this;
    const { sizes } = log.options;
    health.checkNotFailed();
    const projections = log.projections.map((projection) => ({ name: projection.name, ...projection.checkpoint() }));
    const states = projections.map(({ name, state }) => [name, state]);
    const projected = Object.fromEntries(states) as Pick<StoreState, Projection["name"]>;
    const indexMs =
      projected.index.findLast(({ header }) => header.nextEntry === sizes.index.entries)?.header.lastTimestamp ?? 0;
    // Later records may share the last one's millisecond, and Java must not count those as synced.
    const syncedMs = Math.max(0, log.lastStoreTimestamp - (isClosing ? 0 : 1));
    const times = { logMs: syncedMs, queuesMs: syncedMs, indexMs };
    const closed = { checkpoint: fingerprint(times), dataVersion: fingerprint(marks.topicConfigs.dataVersion.fields) };
    const state: StoreState = {
      version: marks.hasLatestFormat ? STATE_VERSION : 1,
      compaction: this.remembered.compaction || undefined,
      closed: isClosing ? closed : undefined,
      journalSeq: marks.ledger.seq,
      sizes,
      minOffset: log.keptFrom,
      agedBelow: log.agedBelow,
      endOffset: log.endOffset,
      lastRecordOffset: log.lastRecordOffset,
      sealed: log.sealed.between(log.keptFrom, log.endOffset),
      ...projected,
    };
    const content = encodeState(state, log.topicQueueTable);

    const queues = log.allQueues().filter((queue) => queue.syncedOffset < queue.nextOffset);
    const queuePages = queues.length + content.length / STATE_BYTES_AS_QUEUE;
    const cost = projections.reduce((sum, { costPages }) => sum + costPages, queuePages);
    const stretch = 1 + Math.floor(cost / QUEUES_PER_INTERVAL);

    // Invariant: no `await` lies between taking the state and starting the syncs that make it true.
    const logSynced = log.sync().then(() => clock.monotonicMs());
    const syncs = [logSynced, syncQueues(this.env, queues), ...projections.map(({ synced }) => synced)];
    // A sync that found no descriptor never began, and the next checkpoint makes up for it. Each outcome is looked at,
    // so that this hides no real failure.
    const stopStore = (error: unknown): never => {
      throw isOutOfDescriptors(error) ? error : health.fail(error);
    };
    await allFinished(syncs.map((sync) => sync.catch(stopStore)));
    const extraMs = clock.monotonicMs() - (await logSynced);
    this.last = { ...this.last, stretch, endedMs: clock.monotonicMs(), extraMs };
    // The state must describe the files that the next start will find, and must not overwrite a second writer's.
    health.lookAtFiles();
    health.checkNotFailed();
    await reserve.lend(async () => {
      await writeJavaCheckpoint(disk, paths.checkpoint, times, isClosing);
      await replaceWithBackup(disk, paths.state, content);
    });
    this.sizeBytes = content.length;
    this.last = { ...this.last, endOffset: state.endOffset, journalSeq: state.journalSeq };
  }
}
