import { errorCode } from "../api/index.js";
import {
  BLANK_BYTES,
  MAGIC_BLANK,
  MAGIC_PREFIX,
  MAGIC_V1,
  MAGIC_V2,
  MIN_RECORD_BYTES,
  readInt64,
  RECORD,
  RecordCursor,
  Region,
} from "../format/index.js";
import type { LogFiles } from "./packed/log-files.js";
import type { SealedRanges } from "./sealed-ranges.js";

const FIRST_CHUNK_BYTES = 4096;
const MAX_CHUNK_BYTES = 512 * 1024;

/**
 * Walks the log in order. It reads through the file and not through a mapping: a walk meets holes, and touching a
 * mapped hole on a full tmpfs raises SIGBUS.
 */
export class LogScanner {
  /** The record that was found last. It lasts until the next call. */
  record = new RecordCursor(new Region(Buffer.alloc(0)));
  recordOffset = -1;
  /** Where the files' closing blanks that it has stepped over begin. */
  readonly blankOffsets: number[] = [];
  private chunkStart = 0;
  private chunkEnd = 0;
  /** Starts small, since many walks want one record. */
  private chunkBytes = FIRST_CHUNK_BYTES;
  private isFileMissing = false;

  constructor(
    private readonly files: LogFiles,
    private readonly sealed: SealedRanges,
    /** Where the next record should start. */
    public position: number,
  ) {}

  seek(position: number): void {
    this.position = position;
  }

  /** Steps to the record at `position`, past blanks and gaps that end below `limit`. False if there is no sound one. */
  next(limit = Infinity): boolean {
    while (this.position < limit) {
      const { position } = this;
      if (this.isBlankAt(position)) {
        this.blankOffsets.push(position);
        this.position = this.fileEndOf(position);
      } else if (this.isRecordAt(position)) {
        this.position += this.record.sizeBytes;
        return true;
      } else if ((this.position = this.files.skipGap(position)) === position) break;
    }
    return false;
  }

  /** Steps to the next sound record that starts below `limit`, and reports each damaged stretch on the way. */
  nextBelow(limit: number, onDamage?: (physicalOffset: number, bytes: number) => void): boolean {
    while (this.position < limit) {
      if (this.next(limit)) return true;
      if (this.position >= limit) break;
      const resumeAt = this.findRecordAfter(this.position, limit) ?? limit;
      onDamage?.(this.position, resumeAt - this.position);
      this.position = resumeAt;
    }
    return false;
  }

  /** True, with `record` on it, if a sound record starts exactly here. */
  isRecordAt(physicalOffset: number): boolean {
    const sizeBytes = this.declaredSizeAt(physicalOffset);
    if (sizeBytes === undefined) return false;
    const at = this.load(physicalOffset, sizeBytes);
    if (!this.record.moveTo(at, at + sizeBytes) || !this.sealed.isSound(this.record, physicalOffset)) return false;
    this.recordOffset = physicalOffset;
    return true;
  }

  /** The start of the first sound record after a damaged one. */
  findRecordAfter(damagedOffset: number, limit: number): number | undefined {
    // Going by the damaged record's own size comes first: its body may hold bytes that look like a record.
    const claimedEnd = damagedOffset + (this.declaredSizeAt(damagedOffset) ?? Infinity);
    if (claimedEnd === limit) return undefined;
    if (claimedEnd < limit && (this.isRecordAt(claimedEnd) || this.files.skipGap(claimedEnd) > claimedEnd))
      return claimedEnd;

    for (let from = damagedOffset + 1; from < limit;) {
      const fileEnd = this.fileEndOf(from);
      const fits = fileEnd - from >= MIN_RECORD_BYTES;
      const at = fits ? this.load(from, MIN_RECORD_BYTES) : 0;
      if (!fits || this.isFileMissing) {
        from = this.files.list().find((baseOffset) => baseOffset >= fileEnd) ?? limit;
        continue;
      }
      const loaded = this.record.region.bytes.subarray(at + RECORD.magic, this.chunkEnd - this.chunkStart);
      const found = loaded.indexOf(MAGIC_PREFIX);
      if (found < 0) from = this.chunkEnd - BLANK_BYTES;
      else if (from + found < limit && this.isRecordAt(from + found)) return from + found;
      else from += found + 1;
    }
    return undefined;
  }

  /** The size in the header here, if it has a record's magic and knows its own place. */
  private declaredSizeAt(physicalOffset: number): number | undefined {
    const leftBytes = this.fileEndOf(physicalOffset) - physicalOffset;
    if (leftBytes < MIN_RECORD_BYTES) return undefined;
    const at = this.load(physicalOffset, MIN_RECORD_BYTES);
    const { view } = this.record.region;
    const magic = view.getInt32(at + RECORD.magic);
    if (magic !== MAGIC_V1 && magic !== MAGIC_V2) return undefined;
    if (readInt64(view, at + RECORD.physicalOffset) !== physicalOffset) return undefined;
    const sizeBytes = view.getInt32(at + RECORD.sizeBytes);
    return sizeBytes >= MIN_RECORD_BYTES && sizeBytes <= leftBytes ? sizeBytes : undefined;
  }

  private isBlankAt(physicalOffset: number): boolean {
    const leftBytes = this.fileEndOf(physicalOffset) - physicalOffset;
    if (leftBytes < BLANK_BYTES) return true;
    const at = this.load(physicalOffset, BLANK_BYTES);
    const { view } = this.record.region;
    return view.getInt32(at + RECORD.magic) === MAGIC_BLANK && view.getInt32(at + RECORD.sizeBytes) === leftBytes;
  }

  private fileEndOf(physicalOffset: number): number {
    return this.files.baseOf(physicalOffset) + this.files.fileSizeBytes;
  }

  /** Brings a range of one file into memory, and returns where it starts there. A missing file reads as zeros. */
  private load(physicalOffset: number, lengthBytes: number): number {
    if (physicalOffset >= this.chunkStart && physicalOffset + lengthBytes <= this.chunkEnd) {
      return physicalOffset - this.chunkStart;
    }
    const leftBytes = this.fileEndOf(physicalOffset) - physicalOffset;
    const chunkBytes = Math.min(Math.max(this.chunkBytes, lengthBytes), leftBytes);
    this.chunkBytes = Math.min(4 * this.chunkBytes, MAX_CHUNK_BYTES);
    if (chunkBytes > this.record.region.bytes.length) {
      this.record = new RecordCursor(new Region(Buffer.allocUnsafe(chunkBytes)));
    }
    const chunk = this.record.region.range(0, chunkBytes);
    this.chunkEnd = this.chunkStart = physicalOffset;
    this.isFileMissing = false;
    try {
      this.files.readInto(chunk, physicalOffset);
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error;
      this.isFileMissing = true;
      chunk.fill(0);
    }
    this.chunkEnd = physicalOffset + chunkBytes;
    return 0;
  }
}
