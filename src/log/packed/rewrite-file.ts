import { retryUntilDone } from "../../mapped/index.js";
import { allFinished, type OpenFile, withFileAsync } from "../../os/index.js";
import { type CommitLog, HOLD_LIMIT_MS } from "../commit-log.js";
import type { Environment } from "../environment.js";

/**
 * Has `write` make a new version of one log file, and puts that in its place: whole and durably, or not at all. False,
 * with nothing changed, if `write` gives false or the file has expired meanwhile. One runs at a time.
 */
export async function rewriteFile(
  { disk, paths, pool, health }: Pick<Environment, "disk" | "paths" | "pool" | "health">,
  log: Pick<CommitLog, "files" | "keptFrom">,
  { base, modifiedMs }: { base: number; modifiedMs: number },
  write: (file: OpenFile) => Promise<boolean>,
): Promise<boolean> {
  const { files } = log;
  try {
    await disk.unlink(paths.packing);
    const isWritten = await withFileAsync(disk, paths.packing, "create", async (file) => {
      if (!(await write(file))) return false;
      // Retention goes by this time.
      file.setModified(modifiedMs);
      await file.sync();
      return true;
    });
    health.checkNotFailed();
    // Invariant: no `await` lies between this check and the rename, which would put back a file that retention has taken.
    if (!isWritten || base < log.keptFrom) return false;
    await files.replace(base, paths.packing, HOLD_LIMIT_MS);
  } finally {
    // An erasure removes it too, before it reports that the bytes are gone.
    await disk.unlink(paths.packing).catch(() => {});
  }
  // Until this is done, a power cut could bring back the old file, with whatever is erased from the new one.
  const syncNames = (): Promise<void> =>
    allFinished([files.directory, paths.own].map((path) => disk.syncDirectory(path)));
  await retryUntilDone(pool, health.writesEnded, syncNames);
  return true;
}
