import { checkFormatVersion, decodeLines, encodeErasedRecord, encodeLine, type ErasedRecord } from "../format/index.js";
import { Pacer, replaceFiles, withFileAsync } from "../os/index.js";
import type { Core } from "../store/core.js";

const INTENT_VERSION = 1;
/** A shorter body is unlikely to cover a whole block, so it is simply written. */
const MIN_HOLE_BYTES = 4096;

/** Records of one file that are about to be overwritten. It is saved first, so that a crash cannot leave one torn. */
export interface Intent {
  records: ErasedRecord[];
  /** The file's time, by which retention goes. */
  modifiedMs: number;
  writtenAtMs: number;
  /** Where the erasure that this is part of goes on from. */
  resume?: { throughSeq: number; position: number; firstLiveOffset: number | undefined } | undefined;
}

export interface RewriteOutcome {
  freedBytes: number;
  holesSupported: boolean;
}

export function readIntent({ disk, paths }: Pick<Core, "disk" | "paths">): Intent | undefined {
  const [intent] = decodeLines<Intent & { version: number }>(disk.readFile(paths.erasing) ?? Buffer.alloc(0)).values;
  if (intent !== undefined) checkFormatVersion(paths.erasing, intent.version, INTENT_VERSION);
  return intent;
}

export function saveIntent({ disk, paths, reserve }: Core, intent: Intent): Promise<void> {
  const content = encodeLine({ version: INTENT_VERSION, ...intent });
  return reserve.lend(() => replaceFiles(disk, [paths.erasing], content));
}

/** Invariant: no intent outlives the log that it describes. Redone on other records, it would destroy them. */
export async function clearIntent({ disk, paths }: Core): Promise<void> {
  await disk.unlink(paths.erasing);
  await disk.syncDirectory(paths.own);
}

/** Overwrites exactly the records' own bytes, durably. It can be repeated. */
export async function rewriteRecords(core: Core, { records, modifiedMs }: Intent): Promise<RewriteOutcome> {
  const { disk, log, clock } = core;
  const outcome = { freedBytes: 0, holesSupported: true };
  const first = records[0]?.physicalOffset;
  if (first === undefined || disk.stat(log.files.pathOf(first)) === undefined) return outcome;
  const pacer = new Pacer(clock);
  await withFileAsync(disk, log.files.pathOf(first), "write", async (file) => {
    const { sizeBytes: fileBytes } = file.stat();
    for (const record of records) {
      const start = record.physicalOffset - log.files.baseOf(first);
      const end = start + record.sizeBytes;
      if (end > fileBytes) break;
      const { head, tail } = encodeErasedRecord(record);
      const bodyBytes = record.sizeBytes - head.length - tail.length;
      let isPunched = false;
      if (bodyBytes >= MIN_HOLE_BYTES) {
        const { allocatedBytes } = file.stat();
        isPunched = await file.punchHole(start + head.length, bodyBytes);
        outcome.holesSupported &&= isPunched;
        outcome.freedBytes += Math.max(0, allocatedBytes - file.stat().allocatedBytes);
      }
      if (isPunched) {
        file.write(head, start);
        file.write(tail, end - tail.length);
      } else {
        // Also over what reads as zeros: after a failed sync, the disk may hold other bytes than the page cache.
        file.write(Buffer.concat([head, Buffer.alloc(bodyBytes), tail]), start);
      }
      if (pacer.isDue) await pacer.giveWay();
    }
    // Appends may have reached this file meanwhile, and it must not look older than they are.
    const isLast = log.files.baseOf(log.lastRecordOffset) === log.files.baseOf(first);
    // A hole in the folio that the writer is in needs its blocks back before the next mapped write there.
    if (isLast) log.writer.release();
    file.setModified(Math.max(modifiedMs, isLast ? log.lastStoreTimestamp : 0));
    try {
      await file.sync();
    } catch (error) {
      // The pages that failed may also hold live records, which a later sync would now pass over.
      throw core.health.fail(error);
    }
  });
  return outcome;
}
