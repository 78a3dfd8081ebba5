import { type Catalog, type Fences, highestFence } from "../../catalog/index.js";
import {
  blankDroppedEntries,
  type Checkpointer,
  type CommitLog,
  type Environment,
  forgetGoneRecords,
  type Intent,
  type LogScanner,
  type Overwriter,
  TagHashes,
} from "../../log/index.js";
import { isAlive, type Names } from "../../messages/index.js";
import { Pacer, sleep } from "../../os/index.js";
import type { DeadFileRemover } from "../dead-files.js";
import { clearTagsOfGoneCopies, deadOwnTags } from "./dead-tags.js";
import { ErasurePlan } from "./erasure-plan.js";
import { scrubSalvage } from "./scrub-salvage.js";

export const DEFAULT_BYTES_PER_SECOND = 256 * 1024 * 1024;
/** Each batch costs three syncs, which hold up those of appends, so batches should be few. */
const BATCH_BYTES = 64 * 1024 * 1024;
/** A batch's list must fit in the store's reserve of disk space. */
const BATCH_RECORDS = 2048;
/** A larger set would stall the event loop each time it grows. */
const BATCH_VICTIMS = 65_536;
const RECORDS_PER_CLOCK_READ = 64;

/** One walk over the log, which erases what was dead under these names when it began. */
export class ErasurePass {
  readonly throughSeq: number;
  readonly targets: Map<string, Fences>;
  readonly erasedBytes = new Map<string, number>();
  freedBytes = 0;
  damagedBytes = 0;
  holesSupported = true;
  private readonly startOffset: number;
  private readonly limit: number;
  private position: number;
  private firstLiveOffset: number | undefined;
  /** An earlier try may have left writes that it did not sync. */
  private isRepeat = false;
  /** Saved and not yet known to be carried out. After a failure, it is done before anything else. */
  private openBatch: { intent: Intent; victims: ReadonlySet<number> } | undefined;

  constructor(
    private readonly env: Pick<Environment, "pool" | "disk" | "clock" | "logger" | "paths" | "health">,
    private readonly bytesPerSecond = DEFAULT_BYTES_PER_SECOND,
    private readonly log: CommitLog,
    private readonly catalog: Names & Pick<Catalog, "pendingErasures" | "floorOf">,
    private readonly overwriter: Pick<Overwriter, "overwrite" | "zeroBehindBlank" | "readIntent" | "clearIntent">,
    private readonly checkpointer: Pick<Checkpointer, "save">,
    private readonly deadFiles: Pick<DeadFileRemover, "trimQueuesOf" | "dropLogBelow">,
  ) {
    const { ledger, pendingErasures } = catalog;
    this.targets = new Map(Array.from(pendingErasures, (name) => [name, { ...ledger.of(name) }]));
    this.throughSeq = ledger.seq;
    this.limit = [...this.targets.values()].reduce((limit, fences) => Math.max(limit, highestFence(fences)), 0);
    this.position = this.startOffset = log.minOffset;
  }

  get progress(): { scannedBytes: number; totalBytes: number } {
    const totalBytes = Math.max(0, this.limit - this.startOffset);
    return { scannedBytes: Math.min(totalBytes, this.position - this.startOffset), totalBytes };
  }

  /** Goes on where an earlier process stopped, if nothing has changed the journal since. */
  resume(): void {
    this.isRepeat = true;
    const resume = this.overwriter.readIntent()?.resume;
    if (resume?.throughSeq !== this.throughSeq) return;
    this.position = resume.position;
    this.firstLiveOffset = resume.firstLiveOffset;
  }

  /** After a failure it can be called again. When the store closes, it stops between two batches. */
  async run(): Promise<void> {
    const { log } = this;
    const { clock, health } = this.env;
    const { isRepeat } = this;
    this.isRepeat = true;
    await this.carryOut();
    await this.clearPurgedEntries();
    const startMs = clock.monotonicMs();
    for (let readBytes = 0; this.position < this.limit;) {
      health.checkWritable();
      const { position } = this;
      const { keptFrom } = log;
      if (position < keptFrom) {
        // Invariant: the pass goes past files that have expired only once they are durably gone. They have the bytes too.
        await this.deadFiles.dropLogBelow(keptFrom);
        this.position = keptFrom;
        continue;
      }
      await this.eraseBatch(isRepeat);
      readBytes += Math.min(this.position - position, log.files.storedBytes(position));
      const earlyMs = (1000 * readBytes) / this.bytesPerSecond - (clock.monotonicMs() - startMs);
      if (earlyMs >= 1 && this.position < this.limit) await sleep(clock, earlyMs, health.writesEnded);
    }
    await scrubSalvage(this.env, this.catalog, log.files.fileSizeBytes, this.targets);
    await this.dropDeadFiles();
    // From 0, since the index outlasts the log files that have expired.
    await forgetGoneRecords(this.env, log, { fromOffset: 0, toOffset: this.limit });
    await this.clearTagHashes(isRepeat);
    await this.overwriter.clearIntent();
  }

  private async clearTagHashes(isRepeat: boolean): Promise<void> {
    const { env, log, catalog, targets, limit } = this;
    const tags = new TagHashes(env, isRepeat ? "clear-and-sync-all" : "clear");
    for (const [topic, fences] of targets) {
      // An erased key may have had messages in the log files that are gone, so the hashes of all those go.
      const deadBelow = Math.max(fences.records, log.minOffset);
      for (const queue of log.queuesOf(topic)) await tags.walk(queue, deadOwnTags(queue, deadBelow, catalog));
    }
    await clearTagsOfGoneCopies(tags, log, catalog, { fromOffset: 0, toOffset: limit });
  }

  /** RocketMQ serves whatever an entry points to, so a purged topic's entries go before its records do. */
  private async clearPurgedEntries(): Promise<void> {
    const { log, checkpointer } = this;
    const purged = [...this.targets.keys()].filter((name) => log.topicQueueTable.has(name));
    if (purged.length > 0) await this.deadFiles.trimQueuesOf(purged);
    // Invariant: only records and entries below the checkpoint change. Recovery replays those above it.
    await checkpointer.save();
    const pacer = new Pacer(this.env.clock);
    const queues = purged.flatMap((name) => log.queuesOf(name)).filter((queue) => queue.minOffset > 0);
    for (const queue of queues) {
      blankDroppedEntries(queue);
      if (pacer.isDue) await pacer.giveWay();
    }
    if (queues.length > 0) await checkpointer.save();
  }

  private async eraseBatch(isRepeat: boolean): Promise<void> {
    const { log } = this;
    const { disk, clock } = this.env;
    const { files } = log;
    const base = files.baseOf(this.position);
    const end = Math.min(this.limit, base + files.fileSizeBytes);
    const scanner = log.scan(this.position);
    const plan = new ErasurePlan(log, this.catalog, this.targets);
    await this.fill(plan, scanner, end, this.position + Math.min(BATCH_BYTES, this.bytesPerSecond / 4));
    // Invariant: this comes before the batch's intent, from which a later process would go on.
    const [blankOffset = Infinity] = scanner.blankOffsets;
    if (blankOffset < end) await this.overwriter.zeroBehindBlank(blankOffset, isRepeat);

    // The scanner may have looked at the next file's first record, which belongs to the next batch.
    const position = Math.min(scanner.position, base + files.fileSizeBytes);
    if (plan.records.length > 0) {
      const { throughSeq, firstLiveOffset } = this;
      const modifiedMs = disk.stat(files.pathOf(base))?.modifiedMs ?? 0;
      const resume = { throughSeq, position, firstLiveOffset };
      const intent = { records: plan.records, modifiedMs, writtenAtMs: clock.nowMs(), resume };
      this.openBatch = { intent, victims: plan.victims };
      for (const [topic, bytes] of plan.erasedBytes)
        this.erasedBytes.set(topic, (this.erasedBytes.get(topic) ?? 0) + bytes);
      await this.carryOut();
    }
    this.position = position;
  }

  private async fill(plan: ErasurePlan, scanner: LogScanner, end: number, softEnd: number): Promise<void> {
    const { logger, clock } = this.env;
    const pacer = new Pacer(clock);
    const onDamage = (physicalOffset: number, bytes: number): void => {
      this.firstLiveOffset ??= physicalOffset;
      this.damagedBytes += bytes;
      logger.warn(
        { physicalOffset, bytes },
        "Erasure cannot tell whose damaged bytes these are. Run store repair, then erase again",
      );
    };
    const hasRoom = (): boolean => plan.records.length < BATCH_RECORDS && plan.victims.size < BATCH_VICTIMS;
    for (let count = 1; scanner.position < softEnd && hasRoom(); count++) {
      if (!scanner.nextBelow(end, onDamage)) return;
      const { record } = scanner;
      plan.add(record);
      if (this.firstLiveOffset === undefined && isAlive(record, this.catalog))
        this.firstLiveOffset = scanner.recordOffset;
      if ((count % RECORDS_PER_CLOCK_READ === 0 || record.sizeBytes > 16_384) && pacer.isDue) await pacer.giveWay();
    }
  }

  private async carryOut(): Promise<void> {
    if (this.openBatch === undefined) return;
    const { intent, victims } = this.openBatch;
    const { freedBytes, holesSupported } = await this.overwriter.overwrite(intent, victims);
    this.freedBytes += freedBytes;
    this.holesSupported &&= holesSupported;
    this.position = intent.resume!.position;
    this.openBatch = undefined;
  }

  /** Also waits for the files that expired while the pass was in them. */
  private async dropDeadFiles(): Promise<void> {
    const { files, minOffset, keptFrom, lastRecordOffset } = this.log;
    const liveFrom = Math.max(keptFrom, files.baseOf(Math.min(this.firstLiveOffset ?? this.limit, lastRecordOffset)));
    if (liveFrom <= minOffset) return;
    const dropped = files.list().filter((base) => base >= keptFrom && base < liveFrom);
    const bytes = dropped.reduce((sum, base) => sum + (this.env.disk.stat(files.pathOf(base))?.allocatedBytes ?? 0), 0);
    await this.deadFiles.dropLogBelow(liveFrom);
    this.freedBytes += bytes;
  }
}
