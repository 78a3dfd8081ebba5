import type { Fences, Ledger } from "../../catalog/index.js";
import { encodeProperty, type ErasedRecord, findProperty, type RecordCursor } from "../../format/index.js";
import type { CommitLog } from "../../log/index.js";
import { fencedBy } from "../../messages/index.js";

/** Java reads each record whole into a new buffer. At this size, a merged record still frees over 99% of its blocks. */
const MAX_MERGED_BYTES = 1024 * 1024;
/** Java's timer queue stalls on a record without it. */
const TIMER_DUE_TIME = "TIMER_OUT_MS";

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
    private readonly log: Pick<CommitLog, "findQueue">,
    private readonly ledger: Pick<Ledger, "of">,
    private readonly targets: ReadonlyMap<string, Fences>,
  ) {}

  add(record: RecordCursor): void {
    const { physicalOffset, sizeBytes, storeTimestamp } = record;
    if (record.isErased && !record.belongsInQueue) return this.extendRun(record, false);
    const owner = fencedBy(record, (topic, kind) => this.targets.get(topic)?.[kind] ?? 0);
    if (owner === undefined) return;
    const keepsEntry = record.belongsInQueue && this.keepsEntry(record);
    if (keepsEntry && record.isErased) return;

    this.victims.add(physicalOffset);
    this.erasedBytes.set(owner, (this.erasedBytes.get(owner) ?? 0) + sizeBytes);
    if (!keepsEntry) return this.extendRun(record, true);
    const { topic, queueId, queueOffset } = record;
    const dueTime = findProperty(record.properties, TIMER_DUE_TIME) ?? "";
    const properties = /^\d+$/.test(dueTime) && topic !== owner ? encodeProperty(TIMER_DUE_TIME, dueTime) : "";
    const placeholder = { topic, queueId, queueOffset, properties: fits(record, properties) ? properties : "" };
    this.records.push({ physicalOffset, sizeBytes, storeTimestamp, placeholder });
  }

  /** True if an entry that Java can read will still point at the record. */
  private keepsEntry({ topic, queueId, physicalOffset }: RecordCursor): boolean {
    if (physicalOffset < this.ledger.of(topic).reset) return false;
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

/** A sealed record must keep room for its seal. */
function fits(record: RecordCursor, properties: string): boolean {
  return properties.length <= record.properties.length;
}
