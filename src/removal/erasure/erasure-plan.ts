import type { Fences } from "../../catalog/index.js";
import { type ErasedRecord, type RecordCursor, TIMER_TOPIC } from "../../format/index.js";
import type { CommitLog } from "../../log/index.js";
import type { Names } from "../../messages/index.js";
import { erasedFor } from "./erased-for.js";
import { keepsEntry, placeholderOf, TO_NOWHERE } from "./placeholder.js";

/** Java reads each record whole into a new buffer. At this size, a merged record still frees over 99% of its blocks. */
const MAX_MERGED_BYTES = 1024 * 1024;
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
    const { physicalOffset, sizeBytes } = record;
    if (record.isErased && !record.belongsInQueue) return this.extendRun(record, false);
    const owner = erasedFor(record, this.targets, this.catalog, this.log);
    // The first release left erased timers without a queue, which stops all of Java's timers.
    const needsMending = record.isErased && record.hasTopic(TIMER_TOPIC) && !record.properties.includes(TO_NOWHERE);
    if (owner === undefined && !needsMending) return;
    const { reset } = this.catalog.ledger.of(record.topic);
    const hasEntry = keepsEntry(record, this.log, { reset, records: this.targets.get(record.topic)?.records ?? 0 });
    if (hasEntry && record.isErased && !needsMending) return;

    this.victims.add(physicalOffset);
    if (owner !== undefined) this.erasedBytes.set(owner, (this.erasedBytes.get(owner) ?? 0) + sizeBytes);
    if (hasEntry) this.records.push(placeholderOf(record));
    else this.extendRun(record, true);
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
