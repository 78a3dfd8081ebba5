import type { JournalEntry } from "../catalog/index.js";
import type { Reading } from "../messages/index.js";
import { Pacer } from "../os/index.js";
import type { Core } from "../store/core.js";
import type { Trimmer } from "./dead-files.js";

/** A topic is looked at ten times in its retention time, but at least this often. */
const MAX_CHECK_INTERVAL_MS = 60_000;

/** Drops what is too old or too much, where the user has asked for that. */
export class Retention {
  private readonly checkedAtMs = new Map<string, number>();

  constructor(
    private readonly core: Core,
    private readonly reading: Reading,
    private readonly trimmer: Trimmer,
  ) {}

  async run(): Promise<void> {
    await this.expireTopics();
    const keptFrom = this.firstKeptOffset();
    if (keptFrom <= this.core.log.minOffset) return;
    this.core.logger.info(
      { fromOffset: this.core.log.minOffset, toOffset: keptFrom },
      "Removing expired CommitLog files",
    );
    await this.trimmer.dropLogBelow(keptFrom);
  }

  /** Whole files go, by the time of their last write as in RocketMQ, and never the one with the newest record. */
  private firstKeptOffset(): number {
    const { log, settings, disk, clock } = this.core;
    const { files } = log;
    let base = log.minOffset;
    if (settings.retentionMs === Infinity && settings.retentionBytes === Infinity) return base;
    for (; base < files.baseOf(log.lastRecordOffset); base += files.fileSizeBytes) {
      const ageMs = clock.nowMs() - (disk.stat(files.pathOf(base))?.modifiedMs ?? -Infinity);
      if (ageMs <= settings.retentionMs && log.endOffset - base <= settings.retentionBytes) break;
    }
    return base;
  }

  private async expireTopics(): Promise<void> {
    const { ledger, clock, changes, journal } = this.core;
    const names = ledger.namesWhere((topic) => topic.retentionMs !== undefined);
    for (const name of this.checkedAtMs.keys()) if (!ledger.of(name).retentionMs) this.checkedAtMs.delete(name);
    const due = names.filter((name) => {
      const intervalMs = Math.min(ledger.of(name).retentionMs! / 10, MAX_CHECK_INTERVAL_MS);
      return clock.monotonicMs() - (this.checkedAtMs.get(name) ?? -Infinity) >= intervalMs;
    });
    if (due.length === 0) return;

    const expired = await changes.run(async () => {
      const entries: (JournalEntry & { topic: string })[] = [];
      for (const topic of due) {
        this.checkedAtMs.set(topic, clock.monotonicMs());
        const fence = await this.expiryFence(topic);
        if (fence !== undefined) entries.push({ kind: "expire", topic, fence });
      }
      if (entries.length === 0) return [];
      await this.core.flusher.sync();
      await journal.commit(entries);
      return entries.map(({ topic }) => topic);
    });
    if (expired.length > 0) await this.trimmer.trim(expired);
  }

  /** The place of the topic's oldest message that is young enough. Undefined if no older one comes before it. */
  private async expiryFence(topic: string): Promise<number | undefined> {
    const { log, ledger, clock, topics } = this.core;
    const { retentionMs } = ledger.of(topic);
    if (retentionMs === undefined || topics.find(topic) === undefined) return undefined;
    const cutoffMs = clock.nowMs() - retentionMs;
    const pacer = new Pacer(clock);
    let fence = log.readableOffset;
    let oldest = Infinity;
    for (const queue of log.queuesOf(topic)) {
      const first = this.reading.messageAt(queue, 0);
      if (first === undefined) continue;
      oldest = Math.min(oldest, first.physicalOffset);
      const kept =
        first.storeTimestamp >= cutoffMs
          ? first
          : this.reading.messageAt(queue, this.reading.offsetByTime(queue, cutoffMs));
      fence = Math.min(fence, kept?.physicalOffset ?? Infinity);
      if (pacer.isDue) await pacer.giveWay();
    }
    return fence > oldest ? fence : undefined;
  }
}
