import { dirname } from "node:path";
import { JettisonError, quote } from "../api/index.js";
import { type Disk, isDiskFull, toStoreError } from "../os/index.js";

/** What is in a directory that need not exist. The top of a file system counts as empty. */
export function namesIn(disk: Disk, dir: string): string[] {
  if (disk.stat(dir)?.isDirectory === false)
    throw new JettisonError("INVALID_ARGUMENT", `${quote(dir)} is a file. Give a new or empty directory.`);
  return (disk.list(dir) ?? []).map(({ name }) => name).filter((name) => name !== "lost+found");
}

export function notEmpty(dir: string): JettisonError {
  const message = `${quote(dir)} is not empty, and nothing is ever overwritten. Give a new or empty directory.`;
  return new JettisonError("INVALID_ARGUMENT", message);
}

/** Refuses a path within a store or a backup, also by way of a link. */
export function checkOutside(disk: Disk, path: string, outer: string): void {
  const outerId = disk.stat(outer)?.fileId;
  for (let above = path; above !== dirname(above); above = dirname(above)) {
    if (above !== outer && (outerId === undefined || disk.stat(above)?.fileId !== outerId)) continue;
    throw new JettisonError("INVALID_ARGUMENT", `${quote(path)} lies within ${quote(outer)}. Give a path outside it.`);
  }
}

/** As `toStoreError`, whose remedy for a full disk is for a store that is open. */
export function toWriteError(error: unknown, path: string): unknown {
  if (!isDiskFull(error)) return toStoreError(error, path);
  const message = `The disk under ${quote(path)} is full. Free some space or choose another disk, then try again.`;
  return new JettisonError("DISK_FULL", message, { cause: error });
}
