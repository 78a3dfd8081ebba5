import type { Catalog, JournalEntry } from "../catalog/index.js";
import type { CommitLog, Environment } from "../log/index.js";
import type { MessageReader } from "../messages/index.js";
import { Pacer } from "../os/index.js";
import type { DeadFileRemover } from "./dead-files.js";

/** A topic is looked at ten times in its retention time, but at least this often. */
const MAX_CHECK_INTERVAL_MS = 60_000;

/** Drops what is too old or too much, where the user has asked for that. */
export class Retention {
  private readonly checkedAtMs = new Map<string, number>();

  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "logger">,
    /** A limit that is off is Infinity. */
    private readonly limits: { retentionMs: number; retentionBytes: number },
    private readonly log: Pick<
      CommitLog,
      "files" | "keptFrom" | "endOffset" | "readableOffset" | "lastRecordOffset" | "queuesOf"
    >,
    private readonly catalog: Pick<Catalog, "commit" | "line" | "ledger" | "topics">,
    private readonly reader: Pick<MessageReader, "messageAt" | "offsetByTime">,
    private readonly deadFiles: Pick<DeadFileRemover, "trimQueuesOf" | "dropLogBelow">,
  ) {}

  async run(): Promise<void> {
    await this.expireTopics();
    const [fromOffset, toOffset] = [this.log.keptFrom, this.firstKeptOffset()];
    if (toOffset <= fromOffset) return;
    this.env.logger.info({ fromOffset, toOffset }, "Removing expired CommitLog files");
    await this.deadFiles.dropLogBelow(toOffset);
  }

  /** Whole files go, by the time of their last write as in RocketMQ, and never the one with the newest record. */
  private firstKeptOffset(): number {
    const { log, limits } = this;
    const { disk, clock } = this.env;
    const { files } = log;
    let base = log.keptFrom;
    if (limits.retentionMs === Infinity && limits.retentionBytes === Infinity) return base;
    for (; base < files.baseOf(log.lastRecordOffset); base += files.fileSizeBytes) {
      const ageMs = clock.nowMs() - (disk.stat(files.pathOf(base))?.modifiedMs ?? -Infinity);
      if (ageMs <= limits.retentionMs && log.endOffset - base <= limits.retentionBytes) break;
    }
    return base;
  }

  private async expireTopics(): Promise<void> {
    const { ledger, line } = this.catalog;
    const { clock } = this.env;
    const names = ledger.namesWhere((topic) => topic.retentionMs !== undefined);
    for (const name of this.checkedAtMs.keys()) if (!ledger.of(name).retentionMs) this.checkedAtMs.delete(name);
    const due = names.filter((name) => {
      const intervalMs = Math.min(ledger.of(name).retentionMs! / 10, MAX_CHECK_INTERVAL_MS);
      return clock.monotonicMs() - (this.checkedAtMs.get(name) ?? -Infinity) >= intervalMs;
    });
    if (due.length === 0) return;

    const expired = await line.run(async () => {
      const entries: (JournalEntry & { topic: string })[] = [];
      for (const topic of due) {
        this.checkedAtMs.set(topic, clock.monotonicMs());
        const fence = await this.expiryFence(topic);
        if (fence !== undefined) entries.push({ kind: "expire", topic, fence });
      }
      await this.catalog.commit(entries);
      return entries.map(({ topic }) => topic);
    });
    if (expired.length > 0) await this.deadFiles.trimQueuesOf(expired);
  }

  /** The place of the topic's oldest message that is young enough. Undefined if no older one comes before it. */
  private async expiryFence(topic: string): Promise<number | undefined> {
    const { log } = this;
    const { ledger, topics } = this.catalog;
    const { clock } = this.env;
    const { retentionMs } = ledger.of(topic);
    if (retentionMs === undefined || topics.find(topic) === undefined) return undefined;
    const cutoffMs = clock.nowMs() - retentionMs;
    const pacer = new Pacer(clock);
    let fence = log.readableOffset;
    let oldest = Infinity;
    for (const queue of log.queuesOf(topic)) {
      const first = this.reader.messageAt(queue, 0);
      if (first === undefined) continue;
      oldest = Math.min(oldest, first.physicalOffset);
      const kept =
        first.storeTimestamp >= cutoffMs
          ? first
          : this.reader.messageAt(queue, this.reader.offsetByTime(queue, cutoffMs));
      fence = Math.min(fence, kept?.physicalOffset ?? Infinity);
      if (pacer.isDue) await pacer.giveWay();
    }
    return fence > oldest ? fence : undefined;
  }
}
