import type { KeyErasure, KeySearch } from "../../catalog/index.js";
import type { RecordCursor } from "../../format/index.js";
import type { CommitLog } from "../../log/index.js";
import { fencedBy, idDigestOf, isAlive, isTakenByKey, type Names, NO_QUEUE } from "../../messages/index.js";

/** What the search for one key has found so far. */
export class KeyFindings {
  /** Of the messages that a reader of the topic could get. */
  messages = 0;
  bytes = 0;
  /** Delayed messages, retries and dead letters. */
  copies = 0;
  /** Those of which the journal would have a place, a digest or both. */
  records = 0;
  /** Where the part of the log begins of which the search has seen every record. */
  searchedFrom = 0;
  private readonly queues = new Map<string, KeyErasure["queues"][number]>();
  private readonly idDigests = new Set<number>();

  constructor(
    private readonly search: KeySearch,
    private readonly names: Names,
    private readonly log: Pick<CommitLog, "keptFrom">,
    /** Beyond so many records the call will be refused, so they are only counted. */
    private readonly maxRecords: number,
  ) {}

  /** False if it has found more than it could keep. */
  get isWhole(): boolean {
    return this.records <= this.maxRecords;
  }

  /** For a record that has the key. */
  add(record: RecordCursor): void {
    const { names } = this;
    const { topic, key } = this.search;
    if (isTakenByKey(record, names)) return;
    // Also for one that has expired: a consumer may still hold it, and may send it back.
    const needsDigest = record.physicalOffset >= names.ledger.of(topic).copies;
    // What lies below the topic's own fences needs no place: the erasure that follows takes all of that. A copy that
    // died with its retry or dead-letter topic does need one.
    const needsPlace = !fencedBy(record, names, (name, kind) => (name === topic ? names.ledger.of(name)[kind] : 0));
    if (needsDigest || needsPlace) this.records += 1;
    if (!this.isWhole) return;
    if (needsDigest) this.idDigests.add(idDigestOf(record, topic, key));
    if (needsPlace) this.addPlace(record);
    if (!isAlive(record, names) || record.physicalOffset < this.log.keptFrom) return;
    if (record.hasTopic(topic) && record.belongsInQueue) {
      this.messages += 1;
      this.bytes += record.sizeBytes;
    } else this.copies += 1;
  }

  get erasure(): KeyErasure {
    const { topic, cutOff } = this.search;
    return { topic, fence: cutOff, queues: [...this.queues.values()], idDigests: [...this.idDigests] };
  }

  private addPlace({ topic, queueId, belongsInQueue, physicalOffset, queueOffset, sizeBytes }: RecordCursor): void {
    const id = belongsInQueue ? queueId : NO_QUEUE;
    const queue = this.queues.get(`${id} ${topic}`) ?? [topic, id, []];
    this.queues.set(`${id} ${topic}`, queue);
    queue[2].push([physicalOffset, queueOffset, sizeBytes]);
  }
}
