import fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { errorCode } from "../errors.js";
import { background } from "./lanes.js";

const readdir = promisify(fs.readdir);
const rmdir = promisify(fs.rmdir);
const unlink = promisify(fs.unlink);

export async function removeFile(path: string): Promise<void> {
  try {
    await background.run(() => unlink(path));
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}

/**
 * Removes one entry at a time. `fs.rm` starts on all of them at once, and a flush would wait behind those in the
 * thread pool. A symbolic link is removed, never followed.
 */
export async function removeTree(path: string): Promise<void> {
  try {
    // Most trees are the directories of queues that have been emptied already.
    await background.run(() => rmdir(path));
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOTDIR") await removeFile(path);
    else if (code === "ENOTEMPTY" || code === "EEXIST") await removeFullDirectory(path);
    else if (code !== "ENOENT") throw error;
  }
}

async function removeFullDirectory(path: string): Promise<void> {
  try {
    for (const entry of await background.run(() => readdir(path, { withFileTypes: true }))) {
      await (entry.isDirectory() ? removeFullDirectory : removeFile)(join(path, entry.name));
    }
    await background.run(() => rmdir(path));
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}
