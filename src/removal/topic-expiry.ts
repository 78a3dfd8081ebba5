import type { Message } from "../api/index.js";
import type { Catalog, Change } from "../catalog/index.js";
import type { CommitLog, Environment, Pin } from "../log/index.js";
import { holdsCopies, type MessageReader } from "../messages/index.js";
import { Pacer } from "../os/index.js";
import type { DeadFileRemover } from "./dead-files.js";

/** A topic is looked at ten times in its retention time, but at least this often. */
const MAX_CHECK_INTERVAL_MS = 60_000;
const SCAN = { max: 256, maxBytes: 1024 * 1024, tagsCodes: undefined };

/** Fences off the old messages of each topic that has a retention of its own. */
export class TopicExpiry {
  private readonly checkedAtMs = new Map<string, number>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly log: Pick<CommitLog, "time" | "readableOffset" | "queuesOf">,
    private readonly catalog: Pick<Catalog, "commit" | "line" | "ledger" | "topics">,
    private readonly reader: Pick<MessageReader, "readRecords" | "messageAt" | "firstOffsetWhere">,
    private readonly deadFiles: Pick<DeadFileRemover, "trimQueuesOf">,
    private readonly kept: Pick<Pin, "lowestOffset">,
    /** Resolves when no crash can repeat a delayed delivery that has been made. */
    private readonly saveDeliveries: () => Promise<void>,
  ) {}

  async run(): Promise<void> {
    const { catalog } = this;
    const found: { topic: string; fence: number; isCurrent: () => boolean }[] = [];
    // The search can take long, so it stays out of the line, and a topic can change under it.
    for (const topic of this.dueTopics()) {
      const { resetSeq, retentionMs } = catalog.ledger.of(topic);
      const isCurrent = (): boolean => {
        const now = catalog.ledger.of(topic);
        return now.resetSeq === resetSeq && now.retentionMs === retentionMs && catalog.topics.find(topic) !== undefined;
      };
      const fence = retentionMs === undefined ? undefined : await this.findFence(topic, retentionMs, isCurrent);
      if (fence !== undefined) found.push({ topic, fence, isCurrent });
    }
    if (found.length === 0) return;
    // Invariant: a message that has expired is never delivered again from its parked record, which erasure then takes.
    await this.saveDeliveries();
    await catalog.line.run(() =>
      catalog.commit(
        found.flatMap(({ topic, fence, isCurrent }): Change[] => {
          // A retry or dead-letter topic may have copies of a topic in its grace time.
          const spared = holdsCopies(topic) ? Math.min(fence, this.kept.lowestOffset()) : fence;
          return isCurrent() && spared > catalog.ledger.of(topic).records
            ? [{ kind: "expire", topic, fence: spared }]
            : [];
        }),
      ),
    );
    await this.deadFiles.trimQueuesOf(found.map(({ topic }) => topic));
  }

  private dueTopics(): string[] {
    const { ledger } = this.catalog;
    const nowMs = this.env.clock.monotonicMs();
    for (const name of this.checkedAtMs.keys()) if (!ledger.of(name).retentionMs) this.checkedAtMs.delete(name);
    const due = ledger
      .namesWhere((topic) => topic.retentionMs !== undefined)
      .filter((name) => {
        const intervalMs = Math.min(ledger.of(name).retentionMs! / 10, MAX_CHECK_INTERVAL_MS);
        return nowMs - (this.checkedAtMs.get(name) ?? -Infinity) >= intervalMs;
      });
    for (const name of due) this.checkedAtMs.set(name, nowMs);
    return due;
  }

  /** The place of the topic's first message that is young enough. Undefined if no older one comes before it. */
  private async findFence(topic: string, retentionMs: number, isCurrent: () => boolean): Promise<number | undefined> {
    const { log, reader } = this;
    const pacer = new Pacer(this.env.clock);
    const mayGoOn = async (): Promise<boolean> => {
      if (pacer.isDue) await pacer.giveWay();
      return isCurrent() && !this.env.health.signal.aborted;
    };
    const isYoung = (message: Pick<Message, "storeTimestamp" | "physicalOffset">): boolean =>
      log.time.ageMs(message.storeTimestamp, message.physicalOffset) <= retentionMs;

    let fence = log.readableOffset;
    const heads: Pick<Message, "queueId" | "queueOffset" | "physicalOffset">[] = [];
    for (const queue of log.queuesOf(topic)) {
      if (!(await mayGoOn())) return undefined;
      const head = reader.messageAt(queue, 0);
      if (head !== undefined && isYoung(head)) fence = Math.min(fence, head.physicalOffset);
      else if (head !== undefined)
        heads.push({ queueId: head.queueId, queueOffset: head.queueOffset, physicalOffset: head.physicalOffset });
    }
    for (const { queueId, queueOffset, physicalOffset } of heads) {
      const queue = { topic, queueId };
      // In earlier runs the clock may have been set back at any point, so there each message is looked at.
      let [offset, reached] = [queueOffset, physicalOffset];
      while (reached < Math.min(fence, log.time.orderedFrom)) {
        if (!(await mayGoOn())) return undefined;
        const batch = reader.readRecords({ ...queue, ...SCAN, offset }, (record) => {
          reached = record.physicalOffset;
          if (isYoung(record)) fence = Math.min(fence, reached);
        });
        offset = batch.nextOffset;
        if (offset >= batch.maxOffset) break;
      }
      if (!(await mayGoOn())) return undefined;
      const firstYoung =
        reached < fence ? reader.messageAt(queue, reader.firstOffsetWhere(queue, offset, isYoung)) : undefined;
      fence = Math.min(fence, firstYoung?.physicalOffset ?? Infinity);
    }
    return heads.some(({ physicalOffset }) => physicalOffset < fence) ? fence : undefined;
  }
}
