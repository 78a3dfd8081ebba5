import fs from "fs-extra";
import { constants } from "node:os";
import type { FileStatus, Mapping, OpenFile } from "./disk.js";
import { background } from "./lanes.js";
import { C, callOnPool, libc, systemError } from "./libc.js";
import { createFile } from "./system-creation.js";
import { type Mapper, SystemMapping } from "./system-mapping.js";

const { EACCES, EAGAIN, EINTR, ENOSYS, EOPNOTSUPP } = constants.errno;
const STAT_BLOCK_BYTES = 512;
const REWRITE_STEP_BYTES = 1024 * 1024;
/** Refused by every call, whereas the old number may by now be another file's. */
const CLOSED_FD = -1;

/** Takes big integers, since the inode numbers of some file systems are too large for a double. */
export function toFileStatus(stats: fs.BigIntStats): FileStatus {
  return {
    isDirectory: stats.isDirectory(),
    sizeBytes: Number(stats.size),
    allocatedBytes: Number(stats.blocks) * STAT_BLOCK_BYTES,
    modifiedMs: Number(stats.mtimeNs / 1000n) / 1000,
    links: Number(stats.nlink),
    fileId: `${stats.dev}:${stats.ino}`,
  };
}

export class SystemFile implements OpenFile {
  #fd: number;

  constructor(
    private readonly path: string,
    mode: "read" | "write" | "create",
    private readonly mapper: Mapper,
  ) {
    this.#fd = mode === "create" ? createFile(path) : fs.openSync(path, mode === "read" ? "r" : "r+");
  }

  stat(): FileStatus {
    return toFileStatus(fs.fstatSync(this.#fd, { bigint: true }));
  }

  read(target: Uint8Array, position: number): number {
    let doneBytes = 0;
    while (doneBytes < target.length) {
      const readBytes = fs.readSync(this.#fd, target, doneBytes, target.length - doneBytes, position + doneBytes);
      if (readBytes === 0) break;
      doneBytes += readBytes;
    }
    return doneBytes;
  }

  write(source: Uint8Array, position: number): void {
    for (let doneBytes = 0; doneBytes < source.length;) {
      doneBytes += fs.writeSync(this.#fd, source, doneBytes, source.length - doneBytes, position + doneBytes);
    }
  }

  resize(sizeBytes: number): void {
    fs.ftruncateSync(this.#fd, sizeBytes);
  }

  reserve(position: number, lengthBytes: number): void {
    if (lengthBytes === 0) return;
    let errno: number;
    // Unlike the other calls, this one returns its errno.
    do errno = libc().posixFallocate?.(this.#fd, position, lengthBytes) ?? EOPNOTSUPP;
    while (errno === EINTR);
    if (errno === EOPNOTSUPP) this.#rewrite(position, lengthBytes);
    else if (errno !== 0) throw systemError(errno, "posix_fallocate", this.path);
  }

  /** Reserves by writing a range's own bytes back. glibc does the like by itself; musl and macOS do not. */
  #rewrite(position: number, lengthBytes: number): void {
    const chunk = Buffer.allocUnsafe(Math.min(lengthBytes, REWRITE_STEP_BYTES));
    for (let at = position, end = position + lengthBytes; at < end; at += chunk.length) {
      this.write(chunk.subarray(0, this.read(chunk.subarray(0, end - at), at)), at);
    }
  }

  async punchHole(position: number, lengthBytes: number): Promise<boolean> {
    const { fallocate } = libc();
    if (!fallocate) return false;
    if (lengthBytes === 0) return true;
    const mode = C.FALLOC_FL_PUNCH_HOLE | C.FALLOC_FL_KEEP_SIZE;
    let errno: number | undefined;
    do errno = await background.run(() => callOnPool(fallocate, this.#fd, mode, position, lengthBytes));
    while (errno === EINTR);
    if (errno === EOPNOTSUPP || errno === ENOSYS) return false;
    if (errno !== undefined) throw systemError(errno, "fallocate", this.path);
    return true;
  }

  setModified(timeMs: number): void {
    fs.futimesSync(this.#fd, timeMs / 1000, timeMs / 1000);
  }

  async sync(): Promise<void> {
    background.giveWay();
    await fs.fdatasync(this.#fd);
  }

  tryLock(): boolean {
    const { koffi, fcntl, flockPointer } = libc();
    // An open-file-description lock conflicts with Java's process lock, and also with a second open in this process.
    const firstByte = { type: C.F_WRLCK, whence: 0, start: 0, length: 1, pid: 0 };
    if (fcntl(this.#fd, C.F_OFD_SETLK, flockPointer, firstByte) !== -1) return true;
    const errno = koffi.errno();
    if (errno === EAGAIN || errno === EACCES) return false;
    throw systemError(errno, "fcntl", this.path);
  }

  map(sizeBytes: number, options: { writable: boolean; access: "sequential" | "random" }): Mapping {
    const protection = options.writable ? C.PROT_READ | C.PROT_WRITE : C.PROT_READ;
    return new SystemMapping(this.mapper, { path: this.path, fd: this.#fd, sizeBytes, protection }, options.access);
  }

  close(): void {
    const fd = this.#fd;
    this.#fd = CLOSED_FD;
    if (fd !== CLOSED_FD) fs.closeSync(fd);
  }
}
