import { dirname } from "node:path";
import { errorCode } from "../api/index.js";
import type { Disk } from "./disk.js";
import { allFinished } from "./lanes.js";
import { withFileAsync } from "./with-file.js";

/**
 * Replaces a file and its `.bak`, durably. Each is whole at every moment, old or new. The backup gets the same
 * content, not the previous one: an older copy would bring back whatever the last change removed.
 */
export async function replaceWithBackup(disk: Disk, path: string, content: Uint8Array): Promise<void> {
  await replaceFiles(disk, withBackup(path), content);
}

export function withBackup(path: string): string[] {
  return [path, `${path}.bak`];
}

/** The files share one directory. */
export async function replaceFiles(disk: Disk, paths: readonly string[], content: Uint8Array): Promise<void> {
  await writeDrafts(disk, paths, content);
  await renameDrafts(disk, paths);
}

/** The first half of a replacement. Nothing reads a draft. */
export async function writeDrafts(disk: Disk, paths: readonly string[], content: Uint8Array): Promise<void> {
  try {
    await allFinished(paths.map((path) => writeDurably(disk, `${path}.tmp`, content)));
  } catch (error) {
    // On a full disk, half-written copies would take the space that the next attempt needs.
    await Promise.allSettled(paths.map((path) => disk.unlink(`${path}.tmp`)));
    throw error;
  }
}

export async function renameDrafts(disk: Disk, paths: readonly string[]): Promise<void> {
  // Freeing the old files takes longer than the renames, and can go on beside the sync.
  const pins = paths.flatMap((path) => disk.pin?.(path) ?? []);
  const renameAll = async (): Promise<void> => {
    for (const path of paths) disk.rename(`${path}.tmp`, path);
    await disk.syncDirectory(dirname(paths[0]!));
  };
  await allFinished([renameAll(), ...pins.map((letGo) => letGo())]);
}

export function writeDurably(disk: Disk, path: string, content: Uint8Array): Promise<void> {
  return withFileAsync(disk, path, "create", (file) => {
    file.write(content, 0);
    if (file.stat().sizeBytes > content.length) file.resize(content.length);
    return file.sync();
  });
}

/** A run that made the root may have been killed before it synced the names above it. One we cannot read, it did not make. */
export async function syncAncestors(disk: Disk, root: string): Promise<void> {
  for (let path = root; path !== dirname(path); path = dirname(path)) {
    try {
      await disk.syncDirectory(dirname(path));
    } catch (error) {
      if (!["EACCES", "EPERM", "EROFS", "EINVAL"].includes(errorCode(error) ?? "")) throw error;
      return;
    }
  }
}
