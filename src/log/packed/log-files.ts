import { JettisonError, quote } from "../../api/index.js";
import { type MappedFile, MappedFileQueue, type MappedFileQueueOptions, type MappingPool } from "../../mapped/index.js";
import { type OpenFile, withFile } from "../../os/index.js";
import { PackedLayout } from "./packed-layout.js";

/** The tables of packed files are kept in memory up to this many runs, at 12 bytes each. */
const MAX_CACHED_RUNS = 4_000_000;

/** The CommitLog's files. A packed one reads as the file that it stands for, with zeros where records were dropped. */
export class LogFiles extends MappedFileQueue {
  /** By base offset, in the order of their first use. An ordinary file has no layout. */
  private readonly known = new Map<number, { stamp: string; layout: PackedLayout | undefined }>();
  private cachedRuns = 0;
  private readonly followsWriter: boolean;
  /** As in a backup, where a packed file can be a little longer than the one that it stands for. */
  private readonly areAllPacked: boolean;

  constructor(pool: MappingPool, options: MappedFileQueueOptions & { areAllPacked?: boolean }) {
    super(pool, options);
    this.areAllPacked = options.areAllPacked === true;
    this.followsWriter = options.readOnly === true;
  }

  /** Undefined unless the file that has this offset is packed. */
  layoutOf(offset: number): PackedLayout | undefined {
    const known = this.known.get(this.baseOf(offset));
    if (known !== undefined || this.pool.disk.stat(this.pathOf(offset)) === undefined) return known?.layout;
    return withFile(this.pool.disk, this.pathOf(offset), "read", (file) => this.layoutOfOpen(file, offset));
  }

  /** The offset itself, unless it lies in a gap of a packed file. Then where that gap ends. */
  skipGap(offset: number): number {
    const [base, layout] = [this.baseOf(offset), this.layoutOf(offset)];
    return layout === undefined ? offset : base + (layout.nextKept(offset - base) ?? this.fileSizeBytes);
  }

  /** The first offset from here on at which a record can be appended. */
  skipPacked(offset: number): number {
    while (this.layoutOf(offset) !== undefined) offset = this.baseOf(offset) + this.fileSizeBytes;
    return offset;
  }

  /** The disk space that the file takes. Offsets that were skipped or packed away take none. */
  storedBytes(offset: number): number {
    const status = this.pool.disk.stat(this.pathOf(offset));
    return status === undefined ? 0 : Math.min(status.sizeBytes, status.allocatedBytes);
  }

  /**
   * Puts a synced file in the place of one that the writer has left, and resolves when the old one is unmapped. Readers
   * see the new one at once. The caller syncs the directory.
   */
  async replace(offset: number, path: string, intervalForciblyMs: number): Promise<void> {
    const { disk } = this.pool;
    const freeBlocks = disk.pin?.(this.pathOf(offset));
    try {
      disk.rename(path, this.pathOf(offset));
      await this.unmapFile(offset, intervalForciblyMs);
    } finally {
      await freeBlocks?.();
    }
  }

  override unmapFile(offset: number, intervalForciblyMs: number): Promise<void> {
    this.forget(this.baseOf(offset));
    return super.unmapFile(offset, intervalForciblyMs);
  }

  override fileForWriting(offset: number, lengthBytes: number): MappedFile {
    if (this.mappedFileAt(offset)?.sizeBytes !== this.fileSizeBytes && this.layoutOf(offset) !== undefined) {
      throw new JettisonError(
        "STORE_CORRUPT",
        `${quote(this.pathOf(offset))} is packed, and lies beyond the log's end. Reopen the store.`,
      );
    }
    return super.fileForWriting(offset, lengthBytes);
  }

  protected override sizeToMap(offset: number): number | undefined {
    return this.layoutOf(offset)?.sizeBytes;
  }

  protected override readFrom(file: OpenFile, target: Uint8Array, offset: number): void {
    const layout = this.layoutOfOpen(file, offset);
    if (layout === undefined) return super.readFrom(file, target, offset);
    const place = offset - this.baseOf(offset);
    let [first, end] = [Infinity, 0];
    layout.forEachKept(place, target.length, (_, position, bytes) => {
      [first, end] = [Math.min(first, position), position + bytes];
    });
    target.fill(0);
    if (end === 0) return;
    const kept = Buffer.allocUnsafe(end - first);
    kept.fill(0, file.read(kept, first));
    layout.forEachKept(place, target.length, (at, position, bytes) => {
      kept.copy(target, at, position - first, position - first + bytes);
    });
  }

  private layoutOfOpen(file: OpenFile, offset: number): PackedLayout | undefined {
    const base = this.baseOf(offset);
    const known = this.known.get(base);
    if (known !== undefined && !this.followsWriter) return known.layout;
    // Another process may have replaced the file. Each packing shortens it, and its id may have been used before.
    const { sizeBytes, fileId } = file.stat();
    const stamp = `${fileId} ${sizeBytes}`;
    if (known?.stamp === stamp) return known.layout;
    const layout = this.areAllPacked || sizeBytes < this.fileSizeBytes ? PackedLayout.read(file, base) : undefined;
    this.forget(base);
    this.cachedRuns += layout?.runs ?? 0;
    for (const [oldest] of this.known) {
      if (this.cachedRuns <= MAX_CACHED_RUNS) break;
      this.forget(oldest);
    }
    this.known.set(base, { stamp, layout });
    return layout;
  }

  private forget(base: number): void {
    this.cachedRuns -= this.known.get(base)?.layout?.runs ?? 0;
    this.known.delete(base);
  }
}
