import type { Fences } from "../catalog/index.js";
import { findProperty, indexKeysOf, MIN_RECORD_BYTES, PROPERTY, type RecordCursor } from "../format/index.js";
import { type ConsumeQueue, tagsCodeOf } from "../log/index.js";
import type { Core } from "../store/core.js";
import { isOursToIndex } from "./queue-directories.js";

/** Beyond this, the position of an entry is no longer exact. */
const MAX_QUEUE_OFFSET = 2 ** 48;

export interface ReplayPlan {
  /** The records from these places on get their queue entries, and their index entries. Infinity means none do. */
  queuesFrom: number;
  indexFrom: number;
  /** Asked about a record that does not simply continue its queue. False leaves it out. */
  admits?: ((record: RecordCursor, queue: ConsumeQueue | undefined) => boolean) | undefined;
}

/** Gives records that recovery finds in the log their queue and index entries. */
export class Replay {
  replayedMessages = 0;
  /** Records whose queue id or offset cannot be right. Only Java's, which have no seal, can be like that. */
  misnumbered: number[] = [];
  /** By topic: its fences, or undefined if it is not ours to index. */
  private readonly known = new Map<string, Fences | undefined>();

  constructor(
    private readonly core: Core,
    private readonly plan: ReplayPlan,
  ) {}

  visit(record: RecordCursor, physicalOffset: number): void {
    const { queuesFrom, indexFrom } = this.plan;
    if ((physicalOffset < queuesFrom && physicalOffset < indexFrom) || !record.belongsInQueue) return;
    const { topic } = record;
    const fences = this.known.get(topic) ?? this.learn(topic);
    // Invariant: this check is what keeps a deleted topic's records, which are still in the log, from coming back.
    if (fences === undefined || physicalOffset < fences.reset) return;

    const { properties } = record;
    // A purged record is dead, but it still tells its queue's numbering.
    const isAlive = physicalOffset >= fences.records;
    if (physicalOffset >= queuesFrom) this.enqueue(record, physicalOffset, properties, isAlive);
    if (physicalOffset < indexFrom || !isAlive || properties === "") return;
    const keys = indexKeysOf(properties);
    this.core.index.reserve(keys.length);
    this.core.index.put(topic, keys, physicalOffset, record.storeTimestamp);
  }

  private learn(topic: string): Fences | undefined {
    const fences = isOursToIndex(this.core, topic) ? this.core.ledger.of(topic) : undefined;
    if (fences !== undefined) this.known.set(topic, fences);
    return fences;
  }

  private enqueue(record: RecordCursor, physicalOffset: number, properties: string, isAlive: boolean): void {
    const { log, settings } = this.core;
    const { topic, queueId, queueOffset, sizeBytes, storeTimestamp } = record;
    let queue = log.findQueue(topic, queueId);
    if (queue !== undefined && physicalOffset <= queue.lastRecordOffset) return;
    if (queue?.nextOffset !== queueOffset) {
      if (this.plan.admits?.(record, queue) === false) return;
      queue = this.makeWay(record, physicalOffset, isAlive);
      if (queue === undefined) return void this.misnumbered.push(physicalOffset);
    }
    const tagsCode = tagsCodeOf(record, findProperty(properties, PROPERTY.tags), settings.delayLevelsMs);
    // More than one round fills the gap that damaged records have left.
    while (queue.nextOffset <= queueOffset) queue.put(physicalOffset, sizeBytes, tagsCode, storeTimestamp);
    this.replayedMessages += 1;
  }

  /** Readies the queue for a record that is not its next one. Undefined if the record's numbers make no sense. */
  private makeWay(
    { topic, queueId, queueOffset }: RecordCursor,
    physicalOffset: number,
    isAlive: boolean,
  ): ConsumeQueue | undefined {
    if (queueId < 0 || queueOffset < 0 || queueOffset > MAX_QUEUE_OFFSET) return undefined;
    const queue = this.core.log.queueFor(topic, queueId);
    const { nextOffset, lastRecordOffset } = queue;
    // Offset 0 again: Java deleted the topic, and this is its successor's first message.
    if (queue.isEmpty || queueOffset === 0 || !isAlive) queue.restartAt(queueOffset);
    else if (queueOffset > nextOffset) {
      if ((queueOffset - nextOffset) * MIN_RECORD_BYTES > physicalOffset - lastRecordOffset) return undefined;
    } else {
      // Only what was filled in for a gap gives way.
      const isGap = queueOffset >= queue.minOffset && queueOffset < nextOffset - 1;
      if (!isGap || queue.entries.load(queueOffset).physicalOffset !== lastRecordOffset) return undefined;
      queue.rewindTo(queueOffset);
    }
    return queue;
  }
}
