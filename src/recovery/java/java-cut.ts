import { PROPERTY, type RecordCursor, SEAL_BYTES } from "../../format/index.js";
import { type CommitLog, type LoadedState, LogScanner, SealedRanges } from "../../log/index.js";

export interface JavaCut {
  /** Java's records start here. */
  offset: number;
  /** They end here, and what follows is left over from us. Infinity if they reach beyond our last record. */
  endOffset: number;
}

/**
 * Java takes the first bad record for the end of the log, removes the later files, and appends from there over our
 * records. It zeroes nothing, in the log or in its queues, so only the records themselves show that it did.
 */
export function findJavaCut(log: CommitLog, state: LoadedState, lastQueued: number): JavaCut | undefined {
  const scanner = new LogScanner(log.files, new SealedRanges(), 0);
  const isOursAt = (offset: number): boolean => scanner.isRecordAt(offset) && scanner.record.sealHolds();
  const wentOnFromOurEnd = lastQueued >= state.endOffset && isOursAt(state.lastRecordOffset);
  if (wentOnFromOurEnd) return undefined;

  scanner.seek(log.files.list().findLast((base) => base < state.endOffset && isOursAt(base)) ?? log.keptFrom);
  const offset = findJavaRun(scanner, new SealedRanges(state.sealed), state.endOffset);
  return offset === undefined ? undefined : { offset, endOffset: endOfRun(scanner, state) };
}

/**
 * A deletion does not wait for the log. If a power cut then took the log's end, Java has gone on from below the fence.
 * Returns that place.
 */
export function findJavaStartBelow(log: CommitLog, state: LoadedState, fence: number): number | undefined {
  const ours = new SealedRanges();
  ours.openAt(state.endOffset);
  return findJavaRun(new LogScanner(log.files, new SealedRanges(), state.endOffset), ours, fence);
}

/** Where Java's records begin, in the parts of the log that we wrote. */
function findJavaRun(scanner: LogScanner, ours: SealedRanges, limit: number): number | undefined {
  let runStart: number | undefined;
  while (scanner.nextBelow(limit, () => (runStart = undefined))) {
    const { record, recordOffset } = scanner;
    if (!ours.contains(recordOffset) || record.sealHolds() || isTorn(record)) runStart = undefined;
    else {
      runStart ??= recordOffset;
      if (wasNeverSealed(record)) return runStart;
    }
  }
  return undefined;
}

/** A power cut has left zeros in its properties. Java does not check those, so it goes on behind such a record of ours. */
function isTorn(record: RecordCursor): boolean {
  return record.properties.includes("\0") && !wasNeverSealed(record);
}

/**
 * Invariant: neither a flipped bit nor a zeroed end makes this true of a record of ours. Fences are lowered to the cut,
 * so mistaking damage for one would revive deleted messages.
 */
function wasNeverSealed({ region, start, sizeBytes, properties }: RecordCursor): boolean {
  const tail = region.bytes.toString("latin1", start + sizeBytes - SEAL_BYTES, start + sizeBytes);
  // Digits alone say nothing, since a producer's last property may well be a number.
  const likeName = [...PROPERTY.seal].filter((letter, at) => tail[at] === letter).length;
  const isDamagedSeal = 2 * likeName >= PROPERTY.seal.length && /^\d{10}$/.test(tail.slice(-11, -1));
  const isZeroed = tail.endsWith("\0") || properties.slice(-SEAL_BYTES).includes("\0");
  return !tail.startsWith(PROPERTY.seal) && !isDamagedSeal && !isZeroed;
}

function endOfRun(scanner: LogScanner, state: LoadedState): number {
  let end = scanner.position;
  while (end < state.endOffset && scanner.next() && !scanner.record.sealHolds()) end = scanner.position;
  return end < state.endOffset ? end : Infinity;
}
