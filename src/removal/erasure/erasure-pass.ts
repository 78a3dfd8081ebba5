import { type Fences, highestFence } from "../../catalog/index.js";
import { QUEUE_ENTRY_BYTES } from "../../format/index.js";
import { clearIntent, type Intent, type LogScanner, readIntent, rewriteRecords, saveIntent } from "../../log/index.js";
import { isDead } from "../../messages/index.js";
import { Pacer, pause } from "../../os/index.js";
import type { Core } from "../../store/core.js";
import type { Trimmer } from "../dead-files.js";
import { ErasurePlan } from "./erasure-plan.js";
import { scrubSalvage } from "./scrub-salvage.js";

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
  /** Saved and not yet known to be carried out. After a failure, it is done before anything else. */
  private openIntent: Intent | undefined;

  constructor(
    private readonly core: Core,
    private readonly trimmer: Trimmer,
  ) {
    const { ledger, log } = core;
    const names = ledger.namesWhere((topic) => topic.eraseSeq > 0);
    this.targets = new Map(names.map((name) => [name, { ...ledger.of(name) }]));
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
    const resume = readIntent(this.core)?.resume;
    if (resume?.throughSeq !== this.throughSeq) return;
    this.position = resume.position;
    this.firstLiveOffset = resume.firstLiveOffset;
  }

  /** After a failure it can be called again. When the store closes, it stops between two batches. */
  async run(): Promise<void> {
    const { core } = this;
    const { log, clock, health, settings } = core;
    if (this.openIntent) await this.carryOut(this.openIntent);
    await this.clearPurgedEntries();
    const startMs = clock.monotonicMs();
    const startPosition = this.position;
    while ((this.position = Math.max(this.position, log.minOffset)) < this.limit) {
      health.checkWritable();
      await this.eraseBatch();
      const earlyMs =
        (1000 * (this.position - startPosition)) / settings.eraseBytesPerSecond - (clock.monotonicMs() - startMs);
      if (earlyMs >= 1 && this.position < this.limit) await pause(clock, earlyMs, health.writesEnded);
    }
    await scrubSalvage(core, this.targets);
    await this.dropDeadFiles();
    await clearIntent(core);
  }

  /** Java serves whatever an entry points to, so a purged topic's entries go before its records do. */
  private async clearPurgedEntries(): Promise<void> {
    const { log, checkpointer, clock } = this.core;
    const purged = [...this.targets.keys()].filter((name) => log.topicQueueTable.has(name));
    if (purged.length > 0) await this.trimmer.trim(purged);
    // Invariant: only records and entries below the checkpoint change. Recovery replays those above it.
    await checkpointer.save();
    const pacer = new Pacer(clock);
    const queues = purged.flatMap((name) => log.queuesOf(name)).filter((queue) => queue.minOffset > 0);
    for (const queue of queues) {
      const keptOffset = queue.isEmpty ? queue.nextOffset - 1 : queue.minOffset;
      const { entries } = queue;
      if (queue.isDetached || this.core.disk.stat(entries.files.pathOf(keptOffset * QUEUE_ENTRY_BYTES)) === undefined)
        continue;
      entries.writeFillersBefore(keptOffset);
      queue.syncedOffset = Math.min(queue.syncedOffset, entries.firstInFileOf(keptOffset));
      if (pacer.isDue) await pacer.giveWay();
    }
    if (queues.length > 0) await checkpointer.save();
  }

  private async eraseBatch(): Promise<void> {
    const { log, disk, clock, settings } = this.core;
    const { files } = log;
    const base = files.baseOf(this.position);
    const end = Math.min(this.limit, base + files.fileSizeBytes);
    const scanner = log.scan(this.position);
    const plan = new ErasurePlan(this.core, this.targets);
    await this.fill(plan, scanner, end, this.position + Math.min(BATCH_BYTES, settings.eraseBytesPerSecond / 4));

    // The scanner may have looked at the next file's first record, which belongs to the next batch.
    const position = Math.min(scanner.position, base + files.fileSizeBytes);
    if (plan.records.length > 0) {
      const { throughSeq, firstLiveOffset } = this;
      const modifiedMs = disk.stat(files.pathOf(base))?.modifiedMs ?? 0;
      const resume = { throughSeq, position, firstLiveOffset };
      this.openIntent = { records: plan.records, modifiedMs, writtenAtMs: clock.nowMs(), resume };
      this.core.rewriting = plan.victims;
      for (const [topic, bytes] of plan.erasedBytes)
        this.erasedBytes.set(topic, (this.erasedBytes.get(topic) ?? 0) + bytes);
      await this.carryOut(this.openIntent);
    }
    this.position = position;
  }

  private async fill(plan: ErasurePlan, scanner: LogScanner, end: number, softEnd: number): Promise<void> {
    const { ledger, logger, clock } = this.core;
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
      if (this.firstLiveOffset === undefined && !isDead(record, ledger)) this.firstLiveOffset = scanner.recordOffset;
      if ((count % RECORDS_PER_CLOCK_READ === 0 || record.sizeBytes > 16_384) && pacer.isDue) await pacer.giveWay();
    }
  }

  private async carryOut(intent: Intent): Promise<void> {
    const { core } = this;
    // The checkpoint names the newest record, and recovery starts there. It must be one that will still exist.
    const last = intent.records.at(-1)!;
    const { log } = core;
    const swallowsNewest =
      log.lastRecordOffset > last.physicalOffset && log.lastRecordOffset < last.physicalOffset + last.sizeBytes;
    if (swallowsNewest) log.lastRecordOffset = last.physicalOffset;

    await saveIntent(core, intent);
    core.disk.reached?.("erase-journaled");
    const { freedBytes, holesSupported } = await core.reserve.lend(() => rewriteRecords(core, intent));
    this.freedBytes += freedBytes;
    this.holesSupported &&= holesSupported;
    this.position = intent.resume!.position;
    this.openIntent = undefined;
    core.rewriting = new Set();
  }

  private async dropDeadFiles(): Promise<void> {
    const { log, disk } = this.core;
    const { files } = log;
    const keptFrom = files.baseOf(Math.min(this.firstLiveOffset ?? this.limit, log.lastRecordOffset));
    if (keptFrom <= log.minOffset) return;
    const dropped = files.list().filter((base) => base < keptFrom);
    const bytes = dropped.reduce((sum, base) => sum + (disk.stat(files.pathOf(base))?.allocatedBytes ?? 0), 0);
    await this.trimmer.dropLogBelow(keptFrom);
    this.freedBytes += bytes;
  }
}
