import fs from "fs-extra";
import { dirname, resolve } from "node:path";
import { errorCode } from "../api/index.js";

const { O_CREAT, O_EXCL, O_RDWR } = fs.constants;
/** Messages are for the owner, and for the group as far as the umask allows. */
const FILE_MODE = 0o660;
const DIRECTORY_MODE = 0o770;

/** Opens a file for writing, and makes it if there is none. */
export function createFile(path: string): number {
  const owner = otherOwnerAbove(path);
  if (owner === undefined) return fs.openSync(path, O_RDWR | O_CREAT, FILE_MODE);
  try {
    const fd = fs.openSync(path, O_RDWR | O_CREAT | O_EXCL, FILE_MODE);
    ifAllowed(() => fs.fchownSync(fd, owner.uid, owner.gid));
    return fd;
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    return fs.openSync(path, O_RDWR);
  }
}

export function makeDirectory(path: string): void {
  // It gives the topmost directory that it made, which its types do not say.
  const topmost = fs.ensureDirSync(resolve(path), DIRECTORY_MODE) as string | undefined;
  const owner = topmost && otherOwnerAbove(topmost);
  if (!owner) return;
  for (let made = resolve(path); made.length >= topmost.length; made = dirname(made)) {
    ifAllowed(() => fs.lchownSync(made, owner.uid, owner.gid));
  }
}

/**
 * What root makes in another user's directory goes to that user. Otherwise one command under sudo would leave files
 * that the store's own broker, ours or RocketMQ's, cannot read.
 */
function otherOwnerAbove(path: string): fs.Stats | undefined {
  const parent = process.geteuid?.() === 0 ? fs.statSync(dirname(path)) : undefined;
  return parent?.uid === 0 ? undefined : parent;
}

/** Root may not give files away on some shared folders, and in some containers. */
function ifAllowed(changeOwner: () => void): void {
  try {
    changeOwner();
  } catch {
    // It stays root's.
  }
}
