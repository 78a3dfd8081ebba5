import type { RecoveryReport } from "../api/index.js";
import { BLANK_BYTES } from "../format/index.js";
import { type Range, salvageLog } from "../log/index.js";
import type { MappedFileQueue } from "../mapped/index.js";
import { isAllZero, isDiskFull, withFile } from "../os/index.js";
import type { Parts } from "./context.js";
import type { LogEnd } from "./log-walk.js";

const CHUNK_BYTES = 256 * 1024;
/** After this many zeros, the rest of a file is taken to be unused. It is zeroed all the same. */
const UNUSED_RUN_BYTES = 2 * 1024 * 1024;

/** What the files hold beyond the log's end. */
export function findTornRanges(files: MappedFileQueue, { stoppedAt }: LogEnd): Range[] {
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, files.fileSizeBytes));
  const ranges: Range[] = [];
  for (const base of files.list().filter((each) => each + files.fileSizeBytes > stoppedAt)) {
    const start = Math.max(base, stoppedAt);
    const fileEnd = base + files.fileSizeBytes;
    let end = start;
    for (let offset = start; offset < fileEnd && offset - end < UNUSED_RUN_BYTES; offset += CHUNK_BYTES) {
      const chunk = buffer.subarray(0, Math.min(CHUNK_BYTES, fileEnd - offset));
      files.readInto(chunk, offset);
      if (!isAllZero(chunk)) end = offset + chunk.findLastIndex((byte) => byte !== 0) + 1;
    }
    if (end > start) ranges.push([start, end]);
  }
  return ranges;
}

/** Keeps a copy of what is about to be cut. */
export async function salvageTail(
  parts: Parts<"disk" | "paths" | "log">,
  torn: readonly Range[],
  report: RecoveryReport,
): Promise<void> {
  if (report.tornTail === undefined) return;
  try {
    report.tornTail.savedAs = await salvageLog(parts, parts.log.files, torn);
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    report.warnings.push("The disk is full, so no whole copy of the torn tail was kept.");
  }
}

/**
 * Writes the unsynced end of the log over itself. If the last run ended on a failed sync, Linux has marked those pages
 * clean without saving them, and only a new write makes the next sync save them.
 */
export function dirtyAgain({ disk, log }: Parts<"disk" | "log">, { blankOffsets }: LogEnd): void {
  const { files, durableOffset, endOffset } = log;
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let offset = durableOffset; offset < endOffset; offset = files.baseOf(offset) + files.fileSizeBytes) {
    const base = files.baseOf(offset);
    // What follows a blank's header may have no disk blocks, and a full disk would have none to give.
    const blankEnd = (blankOffsets.findLast((each) => files.baseOf(each) === base) ?? Infinity) + BLANK_BYTES;
    const end = Math.min(Math.min(endOffset, blankEnd) - base, files.fileSizeBytes);
    withFile(disk, files.pathOf(base), "write", (file) => {
      for (let position = offset - base; position < end; position += CHUNK_BYTES) {
        const chunk = buffer.subarray(0, Math.min(CHUNK_BYTES, end - position));
        file.write(chunk.subarray(0, file.read(chunk, position)), position);
      }
    });
  }
}
