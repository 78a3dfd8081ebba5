import { type Fences, isOursToIndex } from "../catalog/index.js";
import { findProperty, indexKeysOf, MIN_RECORD_BYTES, PROPERTY, type RecordCursor } from "../format/index.js";
import { type CommitLog, type ConsumeQueue, tagsCodeOf } from "../log/index.js";
import { isAlive, type Names } from "../messages/index.js";

/** Beyond this, the position of an entry is no longer exact. */
const MAX_QUEUE_OFFSET = 2 ** 48;

export interface ReplayPlan {
  /** The records from these places on get their queue entries, and are projected. Infinity means none do. */
  queuesFrom: number;
  projectFrom: number;
  /** Asked about a record that does not simply continue its queue. False leaves it out. */
  admits?: ((record: RecordCursor, queue: ConsumeQueue | undefined) => boolean) | undefined;
}

/** Gives records that recovery finds in the log their queue entries, and projects them. */
export class Replay {
  replayedMessages = 0;
  /** Records whose queue id or offset cannot be right. Only Java's, which have no seal, can be like that. */
  misnumbered: number[] = [];
  /** By topic: its fences, or undefined if it is not ours to index. */
  private readonly known = new Map<string, Fences | undefined>();

  constructor(
    private readonly log: Pick<CommitLog, "findQueue" | "queueFor" | "projections">,
    private readonly catalog: Names,
    private readonly delayLevelsMs: readonly number[],
    private readonly plan: ReplayPlan,
  ) {}

  visit(record: RecordCursor, physicalOffset: number): void {
    const { queuesFrom, projectFrom } = this.plan;
    if ((physicalOffset < queuesFrom && physicalOffset < projectFrom) || !record.belongsInQueue) return;
    const { topic } = record;
    const fences = this.known.get(topic) ?? this.learn(topic);
    // Invariant: this check is what keeps a deleted topic's records, which are still in the log, from coming back.
    if (fences === undefined || physicalOffset < fences.reset) return;

    const { properties } = record;
    // A purged record is dead, but it still tells its queue's numbering.
    if (physicalOffset >= queuesFrom) this.enqueue(record, physicalOffset, properties, fences.records);
    if (physicalOffset < projectFrom || properties === "" || !isAlive(record, this.catalog)) return;
    const projected = { topic, keys: indexKeysOf(properties), storeTimestamp: record.storeTimestamp };
    for (const projection of this.log.projections) {
      projection.reserve(projection.entriesFor(projected));
      projection.apply(projected, physicalOffset);
    }
  }

  private learn(topic: string): Fences | undefined {
    const fences = isOursToIndex(this.catalog, topic) ? this.catalog.ledger.of(topic) : undefined;
    if (fences !== undefined) this.known.set(topic, fences);
    return fences;
  }

  private enqueue(record: RecordCursor, physicalOffset: number, properties: string, floor: number): void {
    const { log } = this;
    const { topic, queueId, queueOffset, sizeBytes, storeTimestamp } = record;
    let queue = log.findQueue(topic, queueId);
    if (queue !== undefined && physicalOffset <= queue.lastRecordOffset) return;
    if (queue?.nextOffset !== queueOffset) {
      if (this.plan.admits?.(record, queue) === false) return;
      queue = this.makeWay(record, physicalOffset, floor);
      if (queue === undefined) return void this.misnumbered.push(physicalOffset);
    }
    const tagsCode = tagsCodeOf(record, findProperty(properties, PROPERTY.tags), this.delayLevelsMs);
    // More than one round fills the gap that damaged records have left.
    while (queue.nextOffset <= queueOffset) queue.put(physicalOffset, sizeBytes, tagsCode, storeTimestamp);
    this.replayedMessages += 1;
  }

  /** Readies the queue for a record that is not its next one. Undefined if the record's numbers make no sense. */
  private makeWay(
    { topic, queueId, queueOffset }: RecordCursor,
    physicalOffset: number,
    floor: number,
  ): ConsumeQueue | undefined {
    if (queueId < 0 || queueOffset < 0 || queueOffset > MAX_QUEUE_OFFSET) return undefined;
    const queue = this.log.queueFor(topic, queueId);
    const { nextOffset, lastRecordOffset } = queue;
    // Packing may have dropped the purged records between the last one and this. They are no loss to fill a gap for.
    const followsPurged = lastRecordOffset < floor && queueOffset > nextOffset;
    // Offset 0 again: Java deleted the topic, and this is its successor's first message.
    if (queue.isEmpty || queueOffset === 0 || physicalOffset < floor || followsPurged) queue.restartAt(queueOffset);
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
