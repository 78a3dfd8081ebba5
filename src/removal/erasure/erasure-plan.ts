import type { Fences } from "../../catalog/index.js";
import {
  encodeProperty,
  type ErasedRecord,
  findProperty,
  PROPERTY,
  type RecordCursor,
  TIMER_TOPIC,
} from "../../format/index.js";
import type { CommitLog } from "../../log/index.js";
import type { Names } from "../../messages/index.js";
import { erasedFor, PARKING_TOPICS } from "./erased-for.js";

/** Java reads each record whole into a new buffer. At this size, a merged record still frees over 99% of its blocks. */
const MAX_MERGED_BYTES = 1024 * 1024;
/** Java delivers a parked record even if it is erased, and stalls on one that names no queue. Nobody reads this one. */
const TO_NOWHERE = encodeProperty(PROPERTY.realTopic, "TBW102") + encodeProperty(PROPERTY.realQueueId, 0);

/** Collects what one batch of an erasure overwrites, record by record, and merges dead neighbours. */
export class ErasurePlan {
  readonly records: ErasedRecord[] = [];
  /** The records that were sound and are about to change. */
  readonly victims = new Set<number>();
  /** By the topic for whose sake they are erased. */
  readonly erasedBytes = new Map<string, number>();
  /** A run of dead neighbours. It is rewritten only if one of them is not erased yet. */
  private run: { record: ErasedRecord; isPlanned: boolean } | undefined;

  constructor(
    private readonly log: Pick<CommitLog, "findQueue" | "isPinned">,
    private readonly catalog: Names,
    private readonly targets: ReadonlyMap<string, Fences>,
  ) {}

  add(record: RecordCursor): void {
    const { physicalOffset, sizeBytes, storeTimestamp } = record;
    if (record.isErased && !record.belongsInQueue) return this.extendRun(record, false);
    const owner = erasedFor(record, this.targets, this.catalog, this.log);
    // The first release left erased timers without a queue, which stops all of Java's timers.
    const needsMending = record.isErased && record.hasTopic(TIMER_TOPIC) && !record.properties.includes(TO_NOWHERE);
    if (owner === undefined && !needsMending) return;
    const keepsEntry = record.belongsInQueue && this.keepsEntry(record);
    if (keepsEntry && record.isErased && !needsMending) return;

    this.victims.add(physicalOffset);
    if (owner !== undefined) this.erasedBytes.set(owner, (this.erasedBytes.get(owner) ?? 0) + sizeBytes);
    if (!keepsEntry) return this.extendRun(record, true);
    const { topic, queueId, queueOffset } = record;
    const placeholder = { topic, queueId, queueOffset, properties: propertiesForJava(record) };
    this.records.push({ physicalOffset, sizeBytes, storeTimestamp, placeholder });
  }

  /** True if an entry that Java can read will still point at the record. */
  private keepsEntry({ topic, queueId, physicalOffset }: RecordCursor): boolean {
    if (physicalOffset < this.catalog.ledger.of(topic).reset) return false;
    if (physicalOffset >= (this.targets.get(topic)?.records ?? 0)) return true;
    // A purged queue's entries have become fillers, but for its last one: Java cannot work with a filler there.
    return this.log.findQueue(topic, queueId)?.lastRecordOffset === physicalOffset;
  }

  private extendRun({ physicalOffset, sizeBytes, storeTimestamp }: RecordCursor, isVictim: boolean): void {
    const last = this.run?.record;
    const isNeighbour = last !== undefined && last.physicalOffset + last.sizeBytes === physicalOffset;
    if (isNeighbour && last.sizeBytes + sizeBytes <= MAX_MERGED_BYTES) last.sizeBytes += sizeBytes;
    else this.run = { record: { physicalOffset, sizeBytes, storeTimestamp }, isPlanned: false };
    if (!isVictim || this.run!.isPlanned) return;
    this.run!.isPlanned = true;
    this.records.push(this.run!.record);
  }
}

/** What Java must find in an erased record to get past it. */
function propertiesForJava(record: RecordCursor): string {
  if (!PARKING_TOPICS.has(record.topic)) return "";
  const dueTime = record.hasTopic(TIMER_TOPIC) ? findProperty(record.properties, PROPERTY.timerDueTime) : undefined;
  const properties = (/^\d+$/.test(dueTime ?? "") ? encodeProperty(PROPERTY.timerDueTime, dueTime!) : "") + TO_NOWHERE;
  // A sealed record must keep room for its seal.
  return properties.length <= record.properties.length + record.bodyBytes ? properties : "";
}
