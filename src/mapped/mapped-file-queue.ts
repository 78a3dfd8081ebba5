import { JettisonError, quote } from "../api/index.js";
import { checkInPlace, type OpenFile, syncFile, withFile } from "../os/index.js";
import { MappedFile, type MappedFileOptions } from "./mapped-file.js";
import type { MappingPool } from "./mapping-pool.js";
import { retryUntilDone } from "./retry.js";

export interface MappedFileQueueOptions {
  directory: string;
  fileSizeBytes: number;
  readOnly?: boolean | undefined;
  access?: "sequential" | "random" | undefined;
}

/** Sees what was read from this stream position, and may change it. If it gives false, the range is read again. */
type AfterRead = (bytes: Uint8Array, offset: number) => boolean;

/** A file is named for the stream position of its first byte, in 20 digits. */
export function segmentName(baseOffset: number): string {
  return String(baseOffset).padStart(20, "0");
}

/** The base offsets of a directory's segment files, in order. Any other name is passed over. */
export function listSegments(pool: Pick<MappingPool, "disk">, directory: string): number[] {
  return (pool.disk.list(directory) ?? [])
    .filter((entry) => !entry.isDirectory && /^\d{20}$/.test(entry.name))
    .map((entry) => Number(entry.name))
    .filter((baseOffset) => Number.isSafeInteger(baseOffset))
    .sort((left, right) => left - right);
}

/** Files of one size that form one stream. Each is mapped when it is first needed, and may be evicted when idle. */
export class MappedFileQueue {
  readonly fileSizeBytes: number;
  private afterRead: AfterRead | undefined;
  private currentDirectory: string;
  private readonly readOnly: boolean;
  private readonly access: MappedFileOptions["access"];
  /** Made on first use: most queues of a large store are never touched. */
  private mapped: Map<number, MappedFile> | undefined;
  /** By base offset, the id that each file had when it was first written to. It outlasts an eviction. */
  private written: Map<number, string | undefined> | undefined;
  private isShutDown = false;

  constructor(
    readonly pool: MappingPool,
    options: MappedFileQueueOptions,
  ) {
    this.currentDirectory = options.directory;
    this.fileSizeBytes = options.fileSizeBytes;
    this.readOnly = options.readOnly ?? false;
    this.access = options.access;
  }

  get directory(): string {
    return this.currentDirectory;
  }

  baseOf(offset: number): number {
    return Math.floor(offset / this.fileSizeBytes) * this.fileSizeBytes;
  }

  pathOf(offset: number): string {
    return `${this.currentDirectory}/${segmentName(this.baseOf(offset))}`;
  }

  /** The base offsets of the files on disk. */
  list(): number[] {
    return listSegments(this.pool, this.currentDirectory).filter((base) => base % this.fileSizeBytes === 0);
  }

  /** The existing file that has this stream position. */
  fileAt(offset: number): MappedFile {
    return this.mappedFileAt(offset) ?? this.map(offset, this.readOnly ? "read" : "write", undefined);
  }

  mappedFileAt(offset: number): MappedFile | undefined {
    const file = this.mapped?.get(this.baseOf(offset));
    return file?.isAvailable ? file : undefined;
  }

  /** The file for this stream position, made if need be, with disk blocks behind the next `lengthBytes`. */
  fileForWriting(offset: number, lengthBytes: number): MappedFile {
    if (this.readOnly) throw new JettisonError("STORE_READ_ONLY", `${quote(this.directory)} is open for reading only.`);
    const reserve = { position: offset - this.baseOf(offset), lengthBytes };
    let file = this.mappedFileAt(offset);
    file?.reserve(reserve.position, reserve.lengthBytes);
    file ??= this.map(offset, "create", reserve);
    this.written ??= new Map();
    if (!this.written.has(this.baseOf(offset))) this.written.set(this.baseOf(offset), file.fileId);
    return file;
  }

  /**
   * Throws unless the files that were written to are still in their places. Those that lie wholly below `syncedOffset`
   * are not looked at again.
   * @internal
   */
  checkInPlace(syncedOffset: number): void {
    for (const [baseOffset, fileId] of this.written ?? []) {
      checkInPlace(this.pool.disk, this.pathOf(baseOffset), { fileId, sizeBytes: this.fileSizeBytes });
      if (baseOffset + this.fileSizeBytes <= syncedOffset) this.written?.delete(baseOffset);
    }
  }

  /** Reads without a mapping, which is the safe way where a range may be a hole. Past the file's end it reads zeros. */
  readInto(target: Uint8Array, offset: number): void {
    withFile(this.pool.disk, this.pathOf(offset), "read", (file) => {
      do this.readFrom(file, target, offset);
      while (this.afterRead?.(target, offset) === false);
    });
  }

  /**
   * Applies to every later `readInto`.
   * @internal
   */
  filterReads(afterRead: AfterRead): void {
    this.afterRead = afterRead;
  }

  /** Makes a range of the stream durable, whether or not its files are still mapped. */
  async flush(fromOffset: number, toOffset: number): Promise<void> {
    for (let offset = fromOffset; offset < toOffset;) {
      const baseOffset = this.baseOf(offset);
      const endOffset = Math.min(toOffset, baseOffset + this.fileSizeBytes);
      if (!(await this.mappedFileAt(offset)?.flush(offset - baseOffset, endOffset - offset))) {
        await syncFile(this.pool.disk, this.pathOf(offset));
      }
      offset = endOffset;
    }
  }

  /** Follows a rename of the directory. */
  relocate(directory: string): void {
    this.currentDirectory = directory;
    for (const [baseOffset, file] of this.mapped ?? []) file.path = this.pathOf(baseOffset);
  }

  /** Unmaps one file, if it is mapped. The next use maps it again. */
  async unmapFile(offset: number, intervalForciblyMs: number): Promise<void> {
    const baseOffset = this.baseOf(offset);
    const file = this.mapped?.get(baseOffset);
    this.written?.delete(baseOffset);
    await file?.shutdownAndCleanUp(intervalForciblyMs);
    if (this.mapped?.get(baseOffset) === file) this.mapped?.delete(baseOffset);
  }

  /** Unmaps and unlinks one file. It is tried once, so that a caller can keep its order of removal. */
  async removeFile(offset: number, intervalForciblyMs: number): Promise<void> {
    await this.unmapFile(offset, intervalForciblyMs);
    await this.pool.disk.unlink(this.pathOf(offset));
  }

  /** Refuses further use, and resolves when every file is unmapped. */
  async shutdown(intervalForciblyMs: number): Promise<void> {
    this.isShutDown = true;
    // All are shut down before any is waited for, so that their holders share one interval.
    for (const file of this.mapped?.values() ?? []) file.shutdown(intervalForciblyMs);
    for (const file of this.mapped?.values() ?? []) await file.shutdownAndCleanUp(intervalForciblyMs);
  }

  /** Destroys every file, then removes the directory. What the disk refuses is retried until `signal` fires. */
  async destroy(intervalForciblyMs: number, signal?: AbortSignal): Promise<void> {
    await this.shutdown(intervalForciblyMs);
    for (const file of this.mapped?.values() ?? []) await file.destroy(intervalForciblyMs, signal);
    this.mapped = undefined;
    await retryUntilDone(this.pool, signal, () => this.pool.disk.removeTree(this.currentDirectory));
  }

  /** True if a holder, or a system call, would delay unmapping. */
  get isHeld(): boolean {
    for (const file of this.mapped?.values() ?? []) if (file.refCount > (file.isAvailable ? 1 : 0)) return true;
    return false;
  }

  /** @internal */
  protected readFrom(file: OpenFile, target: Uint8Array, offset: number): void {
    target.fill(0, file.read(target, offset - this.baseOf(offset)));
  }

  /**
   * The length of a file that is not of the stream's size.
   * @internal
   */
  protected sizeToMap?(offset: number): number | undefined;

  private map(offset: number, mode: MappedFileOptions["mode"], reserve: MappedFileOptions["reserve"]): MappedFile {
    if (this.isShutDown) {
      throw new JettisonError("STORE_CLOSED", `${quote(this.directory)} was shut down. Open it again to use it.`);
    }
    if (mode === "create" && this.mapped === undefined) this.pool.disk.makeDirectory(this.currentDirectory);
    const options = {
      path: this.pathOf(offset),
      sizeBytes: this.sizeToMap?.(offset) ?? this.fileSizeBytes,
      mode,
      access: this.access,
      reserve,
    };
    const file = new MappedFile(this.pool, options);
    (this.mapped ??= new Map()).set(this.baseOf(offset), file);
    this.pool.allowEviction(file);
    return file;
  }
}
