import fs from "fs-extra";
import { dirname, join, resolve } from "node:path";
import { errorCode, JettisonError, quote } from "../api/index.js";
import type { DirectoryEntry, Disk, FileStatus, MapperName } from "./disk.js";
import { runInForeground } from "./lanes.js";
import { callOnPool, libc, type NativeFunction, systemError } from "./libc.js";
import { libcMapper } from "./libc-mapper.js";
import { loadMmapIoMapper } from "./mmap-io-mapper.js";
import { pin, removeFile, removeTree } from "./removal.js";
import { makeDirectory } from "./system-creation.js";
import { SystemFile, toFileStatus } from "./system-file.js";
import type { Mapper } from "./system-mapping.js";
import { withDescriptor } from "./with-file.js";

/** Room to spare for a `struct statvfs`, which has 14 words in glibc and in musl. */
const STATVFS_WORDS = 32;
const MAX_FOLIO_PAGES = 2048;

/** The real disk. Throws UNSUPPORTED_PLATFORM or MAPPER_UNAVAILABLE at once, before anything is touched. */
export function systemDisk(mapper: MapperName = "libc"): Disk {
  const { pageBytes, syncfs } = libc();
  const map = loadMapper(mapper);
  return {
    list,
    stat,
    followLinks,
    readFile: (path) => unlessMissing(() => fs.readFileSync(path)),
    makeDirectory,
    open: (path, mode) => new SystemFile(path, mode, map),
    // Not `moveSync`: it removes the target first, and a crash there would leave neither file under the name.
    rename: (from, to) => fs.renameSync(from, to),
    pin,
    unlink: removeFile,
    removeTree,
    syncDirectory: (path) => syncThroughDescriptor(path, (fd) => fs.fsync(fd)),
    syncFileSystem: syncfs && ((path) => syncFileSystem(syncfs, path)),
    space,
    pageBytes,
    // As many pages as one page table holds, at 8 bytes each, and never more than Linux's page cache allows.
    folioBytes: process.platform === "linux" ? pageBytes * Math.min(pageBytes / 8, MAX_FOLIO_PAGES) : undefined,
  };
}

function loadMapper(name: MapperName): Mapper {
  if (name === "libc") return libcMapper;
  if (name === "mmap-io") return loadMmapIoMapper();
  throw new JettisonError("INVALID_ARGUMENT", `There is no mapper ${quote(name)}. Use "libc" or "mmap-io".`);
}

function unlessMissing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

function list(directory: string): DirectoryEntry[] | undefined {
  return unlessMissing(() => fs.readdirSync(directory, { withFileTypes: true }))?.map((entry) => ({
    name: entry.name,
    isDirectory: entry.isSymbolicLink() ? stat(join(directory, entry.name))?.isDirectory === true : entry.isDirectory(),
  }));
}

function stat(path: string): FileStatus | undefined {
  const stats = unlessMissing(() => fs.statSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats && toFileStatus(stats);
}

function followLinks(path: string): string {
  // Links that lead in a circle end here, with ELOOP.
  stat(path);
  if (!unlessMissing(() => fs.lstatSync(path))?.isSymbolicLink()) return path;
  return followLinks(resolve(fs.realpathSync(dirname(path)), fs.readlinkSync(path)));
}

/** The descriptor is opened inside the lane, so that thousands of waiting syncs hold none. */
function syncThroughDescriptor(path: string, sync: (fd: number) => Promise<void>): Promise<void> {
  return runInForeground(() => withDescriptor(() => fs.openSync(path, "r"), fs.closeSync, sync));
}

function syncFileSystem(syncfs: NativeFunction, path: string): Promise<void> {
  return syncThroughDescriptor(path, async (fd) => {
    const errno = await callOnPool(syncfs, fd);
    if (errno !== undefined) throw systemError(errno, "syncfs", path);
  });
}

function space(path: string): { freeBytes: number; totalBytes: number } {
  const { koffi, statvfs } = libc();
  if (!statvfs) {
    const { bavail, blocks, bsize } = fs.statfsSync(path);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  }
  // Linux counts in `frsize`, which Node does not give. Its `bsize` can be 256 times that on a shared folder.
  const status = new BigUint64Array(STATVFS_WORDS);
  if (statvfs(path, status) === -1) throw systemError(koffi.errno(), "statvfs", path);
  const [, frsize, blocks, , bavail] = status;
  return { freeBytes: Number(bavail! * frsize!), totalBytes: Number(blocks! * frsize!) };
}
