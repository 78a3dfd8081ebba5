import { checkNumber, checkTime, JettisonError, type KeyQuery, quote } from "../api/index.js";
import { indexKeysOf, type RecordCursor } from "../format/index.js";
import type { Core } from "../store/core.js";
import { belongsToFenced, isDead } from "./liveness.js";

const DEFAULT_MAX_HITS = 64;

/** Finds records by their place in the log and by key. What it returns is a copy. */
export class Lookup {
  constructor(private readonly core: Core) {}

  recordAt(physicalOffset: number): Buffer | undefined {
    const record = this.soundRecordAt(physicalOffset);
    return record !== undefined && this.isServed(record) ? copyOf(record) : undefined;
  }

  isDeadAt(physicalOffset: number): boolean {
    const { log, ledger, topics } = this.core;
    const record = this.soundRecordAt(physicalOffset);
    if (record === undefined) {
      // Erasure merges records, so one that it took no longer starts anywhere.
      const wasErased = (): boolean =>
        ledger.namesWhere((topic) => topic.eraseSeq + topic.erasedSeq > 0 && physicalOffset < topic.records).length > 0;
      return physicalOffset >= 0 && physicalOffset < log.endOffset && wasErased();
    }
    return isDead(record, ledger) || belongsToFenced(record, (topic) => topics.isAboutToFence(topic, physicalOffset));
  }

  /** The newest matches, oldest first. The caller has checked the topic. */
  recordsByKey(query: KeyQuery): Buffer[] {
    const { topic, key, max = DEFAULT_MAX_HITS, fromMs = -Infinity, toMs = Infinity } = query;
    checkNumber(max, "max", 1);
    if (typeof key !== "string")
      throw new JettisonError("INVALID_ARGUMENT", `The key is ${quote(key)}. Give a string.`);
    checkTime(fromMs, "fromMs");
    checkTime(toMs, "toMs");
    const isMatch = (record: RecordCursor): boolean =>
      record.hasTopic(topic) &&
      record.storeTimestamp >= fromMs &&
      record.storeTimestamp <= toMs &&
      indexKeysOf(record.properties).includes(key) &&
      this.isServed(record);

    const floor = this.core.floorOf(topic);
    const hits = this.searchUnindexed(floor, max, isMatch);
    for (const physicalOffset of this.core.index.candidates(topic, key, floor, fromMs, toMs)) {
      if (hits.size >= max) break;
      const record = hits.has(physicalOffset) ? undefined : this.soundRecordAt(physicalOffset);
      if (record !== undefined && isMatch(record)) hits.set(physicalOffset, copyOf(record));
    }
    return [...hits].sort(([left], [right]) => left - right).map(([, record]) => record);
  }

  /** A read-only store cannot add to the index, so it searches the part of the log that the index lacks. */
  private searchUnindexed(floor: number, max: number, isMatch: (record: RecordCursor) => boolean): Map<number, Buffer> {
    const { log, index } = this.core;
    const hits = new Map<number, Buffer>();
    if (index.unindexedFrom >= log.endOffset) return hits;
    const scanner = log.scan(Math.max(index.unindexedFrom, log.minOffset));
    while (scanner.nextBelow(log.endOffset)) {
      if (scanner.recordOffset < floor || !isMatch(scanner.record)) continue;
      hits.set(scanner.recordOffset, copyOf(scanner.record));
      if (hits.size > max) hits.delete(hits.keys().next().value!);
    }
    return hits;
  }

  private soundRecordAt(physicalOffset: number): RecordCursor | undefined {
    const { log } = this.core;
    if (!Number.isInteger(physicalOffset) || physicalOffset < log.minOffset || physicalOffset >= log.readableOffset) {
      return undefined;
    }
    const scanner = log.scan(physicalOffset);
    return scanner.isRecordAt(physicalOffset) ? scanner.record : undefined;
  }

  /** The queue must vouch for the record: a body can hold bytes that pass for a record of any topic. */
  private isServed(record: RecordCursor): boolean {
    const { log, ledger, topics } = this.core;
    const { topic, queueOffset } = record;
    if (isDead(record, ledger) || (topics.find(topic) === undefined && !topics.isSystem(topic))) return false;
    const queue = log.findQueue(topic, record.queueId);
    if (queue === undefined || queueOffset < queue.minOffset || queueOffset >= queue.nextOffset) return false;
    return queue.entries.load(queueOffset).physicalOffset === record.physicalOffset;
  }
}

function copyOf({ region, start, sizeBytes }: RecordCursor): Buffer {
  return Buffer.from(region.range(start, sizeBytes));
}
