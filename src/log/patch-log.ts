import { BLANK_BYTES, encodeErasedRecord, MAGIC_BLANK, MIN_RECORD_BYTES, RECORD } from "../format/index.js";
import { type OpenFile, withFileAsync, zeroRange } from "../os/index.js";
import type { CommitLog } from "./commit-log.js";
import type { Environment } from "./environment.js";
import { salvageLog } from "./salvage.js";

const MAX_PATCH_BYTES = 1024 * 1024;

/**
 * Keeps a copy of each damaged stretch, and puts erased records in its place. We pass over damage anyway, but Java
 * would cut the log there and lose everything behind it.
 */
export async function patchLog(
  env: Pick<Environment, "disk" | "clock" | "paths">,
  log: Pick<CommitLog, "files" | "scan" | "keptFrom" | "endOffset">,
): Promise<void> {
  const { disk, clock } = env;
  const { files } = log;
  const damage: { start: number; end: number; storeTimestamp: number }[] = [];
  const scanner = log.scan(log.keptFrom);
  let storeTimestamp = 0;
  const onDamage = (start: number, bytes: number): void =>
    void damage.push({ start, end: start + bytes, storeTimestamp });
  for (let count = 1; scanner.nextBelow(log.endOffset, onDamage); count++) {
    ({ storeTimestamp } = scanner.record);
    if (count % 16_384 === 0) await clock.nextTurn();
  }

  for (const { start, end, storeTimestamp: earlierMs } of damage) {
    for (let from = start; from < end; from = files.baseOf(from) + files.fileSizeBytes) {
      const base = files.baseOf(from);
      const to = Math.min(end, base + files.fileSizeBytes);
      const before = disk.stat(files.pathOf(base));
      if (before !== undefined) await salvageLog(env, files, [[from, Math.min(to, base + before.sizeBytes)]]);
      await withFileAsync(disk, files.pathOf(base), "create", async (file) => {
        if (file.stat().sizeBytes < files.fileSizeBytes) file.resize(files.fileSizeBytes);
        await zeroRange(file, from - base, to - base);
        if (to === base + files.fileSizeBytes) writeBlank(file, from - base, to - from);
        else writeErased(file, base, from, to, earlierMs || storeTimestamp);
        file.setModified(before?.modifiedMs ?? (earlierMs || storeTimestamp));
        await file.sync();
      });
    }
  }
  for (const base of files.list()) {
    if (disk.stat(files.pathOf(base))!.sizeBytes >= files.fileSizeBytes) continue;
    await withFileAsync(disk, files.pathOf(base), "write", (file) => (file.resize(files.fileSizeBytes), file.sync()));
  }
  await disk.syncDirectory(files.directory);
}

function writeBlank(file: OpenFile, position: number, sizeBytes: number): void {
  const blank = Buffer.alloc(BLANK_BYTES);
  blank.writeInt32BE(sizeBytes, RECORD.sizeBytes);
  blank.writeInt32BE(MAGIC_BLANK, RECORD.magic);
  file.write(blank, position);
}

function writeErased(file: OpenFile, base: number, start: number, end: number, storeTimestamp: number): void {
  for (let physicalOffset = start; end - physicalOffset >= MIN_RECORD_BYTES;) {
    // Halving the limit leaves the last piece room to be a record too.
    const sizeBytes = end - physicalOffset > MAX_PATCH_BYTES ? MAX_PATCH_BYTES / 2 : end - physicalOffset;
    const { head, tail } = encodeErasedRecord({ physicalOffset, sizeBytes, storeTimestamp });
    file.write(head, physicalOffset - base);
    file.write(tail, physicalOffset - base + sizeBytes - tail.length);
    physicalOffset += sizeBytes;
  }
}
