import { relative } from "node:path";
import type { RecoveryReport } from "../api/index.js";
import type { RecordCursor } from "../format/index.js";
import type { Parts } from "./context.js";

const TURN_BYTES = 8 * 1024 * 1024;
const PROGRESS_BYTES = 1024 * 1024 * 1024;
const MAX_REPORTED_DAMAGE = 1000;

export interface Walk {
  from: number;
  /** The log was synced up to here. A bad record below is damage, which is passed over. One above ends the log. */
  syncedEnd: number;
  /** Further doubts about going on at this record after damage. */
  mayResumeAt?: (record: RecordCursor) => boolean;
  /** The log's end, if it is known already. */
  limit?: number;
}

export interface LogEnd {
  /** The end of the last sound record. */
  endOffset: number;
  lastRecordOffset: number;
  lastStoreTimestamp: number;
  /** Where the walk found nothing sound: at the end, or at the start of the next file. */
  stoppedAt: number;
  /** Where each file that the walk left behind has its closing blank. */
  blankOffsets: readonly number[];
}

/** Visits each sound record up to the log's end, and finds that end. */
export async function walkLog(
  { log, clock, logger, paths }: Parts<"log" | "clock" | "logger" | "paths">,
  { from, syncedEnd, mayResumeAt, limit = Infinity }: Walk,
  report: Pick<RecoveryReport, "damage" | "scannedBytes">,
  visit: (record: RecordCursor, physicalOffset: number) => void,
): Promise<LogEnd> {
  const scanner = log.scan(from);
  const { blankOffsets } = scanner;
  const end: LogEnd = { endOffset: from, lastRecordOffset: -1, lastStoreTimestamp: 0, stoppedAt: from, blankOffsets };
  let [turnAt, progressAt] = [from + TURN_BYTES, from + PROGRESS_BYTES];
  while (end.endOffset < limit) {
    if (!scanner.next()) {
      const badOffset = (end.stoppedAt = scanner.position);
      if (badOffset >= syncedEnd) break;
      scanner.seek(scanner.findRecordAfter(badOffset, syncedEnd) ?? syncedEnd);
      if (!scanner.next() || scanner.recordOffset >= limit || mayResumeAt?.(scanner.record) === false) break;
      const file = relative(paths.root, log.files.pathOf(badOffset));
      const isNew =
        report.damage.length < MAX_REPORTED_DAMAGE &&
        !report.damage.some((known) => known.physicalOffset === badOffset);
      if (isNew) report.damage.push({ file, physicalOffset: badOffset, bytes: scanner.recordOffset - badOffset });
    }
    visit(scanner.record, scanner.recordOffset);
    end.endOffset = end.stoppedAt = scanner.position;
    end.lastRecordOffset = scanner.recordOffset;
    end.lastStoreTimestamp = scanner.record.storeTimestamp;
    if (scanner.position < turnAt) continue;
    turnAt = scanner.position + TURN_BYTES;
    await clock.nextTurn();
    if (scanner.position < progressAt) continue;
    progressAt = scanner.position + PROGRESS_BYTES;
    const physicalOffset = scanner.position;
    logger.info({ physicalOffset, scannedBytes: physicalOffset - from }, "Recovery is scanning the log");
  }
  report.scannedBytes += end.endOffset - from;
  // Where the log has lost its newest file, the one before it may be packed. Nothing can be added to that.
  end.endOffset = log.files.skipPacked(end.endOffset);
  return end;
}
