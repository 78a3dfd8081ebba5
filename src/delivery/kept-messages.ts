// A hidden topic shares the schedule's queues and the retry queues with other topics, whose messages must go on. So
// delivery and consumers pass over its messages there. The journal notes where that began, and a restore delivers them.

import pLimit from "p-limit";
import type { QueueAddress } from "../api/index.js";
import type { Catalog, Change, Kept } from "../catalog/index.js";
import { isGroupTopic, type RecordCursor, RETRY_PREFIX, SCHEDULE_TOPIC } from "../format/index.js";
import type { CommitLog, Environment, Pin } from "../log/index.js";
import { hiddenBy, isBeingRemoved, ownersOf, type QueueReader } from "../messages/index.js";
import { Pacer } from "../os/index.js";
import type { DelayedDelivery } from "./delayed-delivery.js";
import type { GroupOffsets, GroupQueue } from "./group-offsets.js";

const BATCH = { max: 256, maxBytes: 1024 * 1024, tagsCodes: undefined, withHidden: true };

/** A part of a queue. `offset` moves on as it is read. */
interface Stretch extends QueueAddress {
  offset: number;
  endOffset: number;
}

interface Release {
  stretches: Stretch[];
  /** Where a message must wait on, because another of its owners is hidden too. */
  handovers: Map<string, QueueAddress & { owner: string; offset: number }>;
}

/** Keeps the messages of hidden topics from retention, and delivers those that have waited once a topic is restored. */
export class KeptMessages implements Pin {
  readonly reason = "a topic that can still be restored";
  private readonly oneAtATime = pLimit(1);
  /** In memory alone, so a restart in the middle repeats deliveries. */
  private readonly releases = new WeakMap<Kept, Release>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly log: Pick<CommitLog, "topicQueueTable" | "queuesOf" | "endOffset" | "sync">,
    private readonly catalog: Catalog,
    private readonly records: Pick<QueueReader, "read">,
    private readonly delays: Pick<DelayedDelivery, "lowestOffset" | "passedOffset" | "deliver">,
    private readonly offsets: Pick<GroupOffsets, "committed" | "reread">,
  ) {}

  lowestOffset(): number {
    const { ledger } = this.catalog;
    return [...ledger.keeping].reduce((lowest, name) => Math.min(lowest, ledger.of(name).kept!.fromOffset), Infinity);
  }

  holds(record: RecordCursor): boolean {
    const { ledger } = this.catalog;
    if (ledger.keeping.size === 0 || !record.hasTopic(SCHEDULE_TOPIC)) return false;
    return ownersOf(record, this.catalog).some((owner) => {
      const { kept } = ledger.of(owner);
      return kept !== undefined && record.queueOffset >= (kept.delayed[record.queueId] ?? 0);
    });
  }

  /** What to commit with the hiding of these topics. They are closed, so no copy of them is made or delivered meanwhile. */
  async keep(names: readonly string[]): Promise<Change[]> {
    const { log, catalog, delays } = this;
    const delayed = this.passedOffsets();
    const lowestDelayed = Math.min(delays.lowestOffset(), log.endOffset);
    // Invariant: the log is durable up to each place that the journal names.
    await log.sync();
    const found = new Map<string, Kept>();
    for (const name of names) {
      const queues = log.queuesOf(name).filter((queue) => queue.minOffset < queue.nextOffset);
      const fromOffset = queues.reduce((first, queue) => Math.min(first, queue.firstRecordOffset), lowestDelayed);
      found.set(name, { fromOffset, delayed, retries: [] });
    }
    for (const topic of [...log.topicQueueTable.keys()].filter(isGroupTopic)) {
      for (const { queueId, nextOffset } of log.queuesOf(topic)) {
        const stretch = { topic, queueId, offset: 0, endOffset: nextOffset };
        const unreadFrom = topic.startsWith(RETRY_PREFIX) ? (this.offsets.committed(groupOf(stretch)) ?? 0) : Infinity;
        await this.walk(stretch, (record) => {
          const kept = found.get(ownersOf(record, catalog)[1] ?? "");
          if (kept === undefined) return;
          kept.fromOffset = Math.min(kept.fromOffset, record.physicalOffset);
          const last = kept.retries.at(-1);
          if (record.queueOffset >= unreadFrom && (last?.topic !== topic || last.queueId !== queueId))
            kept.retries.push({ topic, queueId, offset: record.queueOffset });
        });
      }
    }
    return Array.from(found, ([topic, kept]) => ({
      kind: "keep",
      topic,
      kept: joined(kept, catalog.ledger.of(topic).kept),
    }));
  }

  /** Delivers what has waited for the topics that are restored. Call it as soon as one is, and again after a failure. */
  async run(): Promise<void> {
    const { ledger } = this.catalog;
    const restored = [...ledger.keeping].filter((name) => !ledger.hidden.has(name));
    const releases = restored.map((name) => {
      const kept = ledger.of(name).kept!;
      if (!this.releases.has(kept)) this.releases.set(kept, { stretches: this.passedOver(kept), handovers: new Map() });
      return this.oneAtATime(() => this.release(name, kept));
    });
    await Promise.all(releases);
  }

  async idle(): Promise<void> {
    await this.oneAtATime(() => {});
  }

  private passedOffsets(): number[] {
    const length = Math.max(0, ...this.log.queuesOf(SCHEDULE_TOPIC).map(({ queueId }) => queueId + 1));
    return Array.from({ length }, (_, queueId) => this.delays.passedOffset(queueId));
  }

  /** From their ends on, the topic's messages are delivered and read like any others. */
  private passedOver({ delayed, retries }: Kept): Stretch[] {
    const parked = this.log.queuesOf(SCHEDULE_TOPIC).map(({ topic, queueId }) => {
      return { topic, queueId, offset: delayed[queueId] ?? 0, endOffset: this.delays.passedOffset(queueId) };
    });
    // A consumer may have read past more than it has committed.
    for (const queue of retries) this.offsets.reread(groupOf(queue));
    return [...parked, ...retries.map((from) => ({ ...from, endOffset: this.offsets.committed(groupOf(from)) ?? 0 }))];
  }

  private async release(name: string, kept: Kept): Promise<void> {
    const { catalog } = this;
    const { stretches, handovers } = this.releases.get(kept)!;
    const isCurrent = (): boolean => catalog.ledger.of(name).kept === kept;
    for (const stretch of stretches) {
      const { topic, queueId } = stretch;
      await this.walk(stretch, (record) => {
        if (!isCurrent() || !ownersOf(record, catalog).includes(name)) return;
        const owner = hiddenBy(record, catalog);
        const key = `${owner} ${topic} ${queueId}`;
        if (owner === undefined && isBeingRemoved(record, catalog)) return catalog.removalsDecided();
        if (owner === undefined) this.delays.deliver(record);
        else if (!handovers.has(key)) handovers.set(key, { owner, topic, queueId, offset: record.queueOffset });
        return undefined;
      });
    }
    // Invariant: the deliveries are durable before the journal forgets that they are owed.
    await this.log.sync();
    await catalog.line.run(async () => {
      if (isCurrent()) await catalog.commit([{ kind: "keep", topic: name }, ...this.handOver(kept, handovers)]);
    });
  }

  private handOver({ fromOffset }: Kept, handovers: Release["handovers"]): Change[] {
    const byOwner = new Map<string, Kept>();
    for (const { owner, ...from } of handovers.values()) {
      const known = byOwner.get(owner) ?? this.catalog.ledger.of(owner).kept;
      const delayed = this.passedOffsets();
      if (from.topic === SCHEDULE_TOPIC) delayed[from.queueId] = from.offset;
      byOwner.set(owner, joined({ fromOffset, delayed, retries: from.topic === SCHEDULE_TOPIC ? [] : [from] }, known));
    }
    return Array.from(byOwner, ([topic, kept]) => ({ kind: "keep", topic, kept }));
  }

  /** Visits the live records, hidden or not. One whose visit gives a promise is read again after that. */
  private async walk(stretch: Stretch, visit: (record: RecordCursor) => Promise<void> | undefined): Promise<void> {
    const pacer = new Pacer(this.env.clock);
    while (stretch.offset < stretch.endOffset) {
      this.env.health.checkWritable();
      let pause: Promise<void> | undefined;
      const { nextOffset, maxOffset } = this.records.read({ ...stretch, ...BATCH }, (record) => {
        if (pause !== undefined || record.queueOffset >= stretch.endOffset) return;
        stretch.offset = record.queueOffset;
        pause = visit(record);
      });
      if (pause !== undefined) await pause;
      else stretch.offset = nextOffset < maxOffset ? nextOffset : stretch.endOffset;
      if (pacer.isDue) await pacer.giveWay();
    }
  }
}

function groupOf({ topic, queueId }: QueueAddress): GroupQueue {
  return { topic, queueId, group: topic.slice(RETRY_PREFIX.length) };
}

/** All that either keeps. */
function joined(kept: Kept, other: Kept | undefined): Kept {
  if (other === undefined) return kept;
  const latestFirst = [...kept.retries, ...other.retries].sort((left, right) => right.offset - left.offset);
  return {
    fromOffset: Math.min(kept.fromOffset, other.fromOffset),
    delayed: kept.delayed.map((offset, queueId) => Math.min(offset, other.delayed[queueId] ?? 0)),
    retries: [...new Map(latestFirst.map((from) => [`${from.topic} ${from.queueId}`, from])).values()],
  };
}
