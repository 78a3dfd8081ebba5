import fs from "fs-extra";
import { join } from "node:path";
import { errorCode } from "../api/index.js";
import { background } from "./lanes.js";

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;

export async function removeFile(path: string): Promise<void> {
  try {
    await background.run(() => fs.unlink(path));
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}

/**
 * Removes one entry at a time. `fs.remove` starts on all of them at once, and a flush would wait behind those in the
 * thread pool. A symbolic link is removed, never followed.
 */
export async function removeTree(path: string): Promise<void> {
  try {
    // Most trees are the directories of queues that have been emptied already.
    await removeEmptyDirectory(path);
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOTDIR") await removeFile(path);
    else if (code === "ENOTEMPTY" || code === "EEXIST") await removeFullDirectory(path);
    else if (code !== "ENOENT") throw error;
  }
}

async function removeFullDirectory(path: string): Promise<void> {
  try {
    for (const entry of await background.run(() => fs.readdir(path, { withFileTypes: true }))) {
      await (entry.isDirectory() ? removeFullDirectory : removeFile)(join(path, entry.name));
    }
    await removeEmptyDirectory(path);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}

/**
 * Freeing a directory's block can mean a wait for the device. In `rmdir` that wait holds the parent's lock, so sibling
 * queues go one at a time. With the directory pinned, `rmdir` only drops a name, and the waits overlap on the pool.
 * That puts a call on this thread, so it is for when the disk has shown itself quick and idle.
 */
function removeEmptyDirectory(path: string): Promise<void> {
  return background.run(async () => {
    if (!background.isWide) return fs.rmdir(path);
    const letGo = pin(path, O_DIRECTORY);
    try {
      fs.rmdirSync(path);
    } finally {
      await letGo();
    }
  });
}

/** Puts off freeing the blocks of what has this path, until the result is called. Only a hint: it never fails. */
export function pin(path: string, flags = 0): () => Promise<void> {
  try {
    const fd = fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | flags);
    return () => fs.close(fd).catch(() => {});
  } catch {
    return () => Promise.resolve();
  }
}
