import { quote } from "../api/index.js";
import type { Disk, FileStatus } from "./disk.js";

/** The system's own code for a handle whose file is no longer there. */
export const LOST_FILE = "ESTALE";

/**
 * A mapping or a descriptor goes on taking writes, and syncing them, when its file has lost its name. Those writes are
 * lost, and only a look at the path can tell. Throws LOST_FILE unless the path still leads to the file as it was seen.
 */
export function checkInPlace(disk: Disk, path: string, seen: Pick<FileStatus, "fileId" | "sizeBytes">): void {
  const found = disk.stat(path);
  if (found !== undefined && found.fileId === seen.fileId && found.sizeBytes >= seen.sizeBytes) return;
  const message = `${quote(path)} was ${found ? "replaced" : "moved or removed"} while the store was using it`;
  throw Object.assign(new Error(message), { code: LOST_FILE });
}

/** Changes when the file is written, replaced or removed. */
export function stampOf(status: FileStatus | undefined): string {
  return `${status?.fileId} ${status?.sizeBytes} ${status?.modifiedMs}`;
}
