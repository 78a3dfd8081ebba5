import type { RecoveryReport } from "../api/index.js";
import { BLANK_BYTES } from "../format/index.js";
import { salvageLog } from "../log/index.js";
import { isAllZero, isDiskFull, withFile, withFileAsync, zeroRange } from "../os/index.js";
import type { Core } from "../store/core.js";
import type { LogEnd } from "./log-walk.js";

const CHUNK_BYTES = 256 * 1024;
/** After this many zeros, the rest of a file is taken to be unused. It is zeroed all the same. */
const UNUSED_RUN_BYTES = 2 * 1024 * 1024;

type Range = [start: number, end: number];

/** What the files hold beyond the log's end. */
export function findTornRanges({ log }: Core, { stoppedAt }: LogEnd): Range[] {
  const { files } = log;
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

/**
 * Durably removes everything beyond the log's end, and keeps a copy. Left there, an old record could line up with the
 * end of a new one, and the next recovery would take it for part of the log.
 */
export async function cutTail(core: Core, torn: readonly Range[], report: RecoveryReport): Promise<void> {
  const { disk, log } = core;
  const { files, endOffset } = log;
  if (report.tornTail !== undefined) {
    try {
      report.tornTail.savedAs = await salvageLog(core, torn);
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      report.warnings.push("The disk is full, so no whole copy of the torn tail was kept.");
    }
  }
  for (const base of files.list().reverse()) {
    if (base + files.fileSizeBytes <= endOffset) break;
    if (base > endOffset) await files.removeFile(base, 0);
    else {
      await withFileAsync(disk, files.pathOf(base), "write", async (file) => {
        if (file.stat().sizeBytes < files.fileSizeBytes) file.resize(files.fileSizeBytes);
        await zeroRange(file, endOffset - base, files.fileSizeBytes);
        await file.sync();
      });
    }
  }
  await disk.syncDirectory(files.directory);
}

/**
 * Writes the unsynced end of the log over itself. If the last run ended on a failed sync, Linux has marked those pages
 * clean without saving them, and only a new write makes the next sync save them.
 */
export function dirtyAgain({ disk, log }: Core, { blankOffsets }: LogEnd): void {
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
