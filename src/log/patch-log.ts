import { withFileAsync, zeroRange } from "../os/index.js";
import type { CommitLog } from "./commit-log.js";
import type { Environment } from "./environment.js";
import { encodeBlank, fillWithErased } from "./fillers.js";
import { unpackFile } from "./packed/unpack.js";
import { salvageLog } from "./salvage.js";

/**
 * Keeps a copy of each damaged stretch, and puts erased records in its place. We pass over damage anyway, but Java
 * would cut the log there and lose everything behind it.
 */
export async function patchLog(
  env: Pick<Environment, "disk" | "clock" | "paths" | "pool" | "health">,
  log: Pick<CommitLog, "files" | "scan" | "keptFrom" | "endOffset">,
  /** Told where the last damage ends, before any is blanked out. */
  beforePatching: (damageEnd: number) => Promise<void>,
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

  if (damage.length > 0) await beforePatching(damage.at(-1)!.end);
  const toUnpack = new Set(files.list().filter((base) => base >= log.keptFrom && files.layoutOf(base)?.isDamaged));
  for (const { start, end, storeTimestamp: earlierMs } of damage) {
    for (let from = start; from < end; from = files.baseOf(from) + files.fileSizeBytes) {
      const base = files.baseOf(from);
      const to = Math.min(end, base + files.fileSizeBytes);
      const before = disk.stat(files.pathOf(base));
      const isPacked = files.layoutOf(base) !== undefined;
      const fileEnd = isPacked ? to : base + (before?.sizeBytes ?? 0);
      if (before !== undefined) await salvageLog(env, files, [[from, Math.min(to, fileEnd)]]);
      if (isPacked) {
        toUnpack.add(base);
        continue;
      }
      await withFileAsync(disk, files.pathOf(base), "create", async (file) => {
        if (file.stat().sizeBytes < files.fileSizeBytes) file.resize(files.fileSizeBytes);
        await zeroRange(file, from - base, to - base);
        if (to === base + files.fileSizeBytes) file.write(encodeBlank(to - from), from - base);
        else fillWithErased(file, base, from, to, earlierMs || storeTimestamp);
        file.setModified(before?.modifiedMs ?? (earlierMs || storeTimestamp));
        await file.sync();
      });
    }
  }
  for (const base of toUnpack) await unpackFile(env, log, base);
  for (const base of files.list()) {
    if (files.layoutOf(base) !== undefined || disk.stat(files.pathOf(base))!.sizeBytes >= files.fileSizeBytes) continue;
    await withFileAsync(disk, files.pathOf(base), "write", (file) => (file.resize(files.fileSizeBytes), file.sync()));
  }
  await disk.syncDirectory(files.directory);
}
