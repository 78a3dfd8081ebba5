import { BLANK_BYTES, MAGIC_BLANK, RECORD } from "../format/record-layout.js";
import type { Region } from "../format/region.js";
import type { Hold, MappedFile } from "../mapped/mapped-file.js";
import type { MappedFileQueue } from "../mapped/mapped-file-queue.js";
import { alignedToFolios, FOLIO_BYTES } from "./folios.js";

/** How far a busy writer's pages are reserved and faulted in ahead of it. A quiet one takes a folio at a time. */
const MAX_LEAD_BYTES = 8 * FOLIO_BYTES;

interface ActiveFile {
  file: MappedFile;
  /** Keeps the file out of reach of the mapping budget. */
  hold: Hold;
  region: Region;
  baseOffset: number;
}

/** The end of the log: finds each record its place, with disk blocks behind it. */
export class LogWriter {
  /** A file was begun whose name may not be durable yet. */
  hasNewFile = false;
  private active: ActiveFile | undefined;
  /** Stream positions in the active file. Up to `readyEnd`, a record needs no preparation at all. */
  private readyStart = 0;
  private readyEnd = 0;
  private reservedEnd = 0;
  private leadBytes = 0;

  constructor(
    private readonly files: MappedFileQueue,
    /** Faulting ahead dirties pages early, which pays only where nobody waits for each sync. */
    private readonly prefaults: boolean,
  ) {}

  get region(): Region {
    return this.active!.region;
  }

  get baseOffset(): number {
    return this.active!.baseOffset;
  }

  /** Where a record of this size goes if the log ends at `endOffset`: there, or at the start of the next file. */
  placeAfter(endOffset: number, sizeBytes: number): number {
    const fileEnd = this.files.baseOf(endOffset) + this.files.fileSizeBytes;
    return endOffset + sizeBytes + BLANK_BYTES <= fileEnd ? endOffset : fileEnd;
  }

  /** Makes the record's place writable through `region`, and returns it. If this throws, the log is as it was. */
  claim(endOffset: number, sizeBytes: number): number {
    // An append that was refused after its claim may have left the writer one file ahead of the log's end.
    if (endOffset >= this.readyStart && endOffset + sizeBytes + BLANK_BYTES <= this.readyEnd) return endOffset;
    const physicalOffset = this.placeAfter(endOffset, sizeBytes);
    if (physicalOffset !== endOffset) {
      this.prepare(endOffset, BLANK_BYTES);
      this.reserve(physicalOffset, sizeBytes + BLANK_BYTES);
      // If the next step fails, a later record overwrites this blank, or writes it again.
      const at = endOffset - this.baseOffset;
      this.region.view.setInt32(at + RECORD.sizeBytes, physicalOffset - endOffset);
      this.region.view.setInt32(at + RECORD.magic, MAGIC_BLANK);
    }
    this.prepare(physicalOffset, sizeBytes + BLANK_BYTES);
    return physicalOffset;
  }

  /** Gives disk blocks to records of these sizes, so that no `claim` for them finds the disk full. */
  reserveFor(endOffset: number, sizesBytes: readonly number[]): void {
    let start = endOffset;
    let end = endOffset;
    for (const sizeBytes of sizesBytes) {
      const physicalOffset = this.placeAfter(end, sizeBytes);
      if (physicalOffset !== end) {
        this.reserve(start, end + BLANK_BYTES - start);
        start = physicalOffset;
      }
      end = physicalOffset + sizeBytes;
    }
    if (start < this.readyStart || end + BLANK_BYTES > this.reservedEnd) this.reserve(start, end + BLANK_BYTES - start);
  }

  release(): void {
    this.active?.hold.release();
    this.active = undefined;
    this.readyEnd = this.reservedEnd = 0;
  }

  private reserve(offset: number, lengthBytes: number): { file: MappedFile; end: number } {
    const baseOffset = this.files.baseOf(offset);
    const [start, end] = alignedToFolios(offset - baseOffset, lengthBytes, this.files.fileSizeBytes);
    return { file: this.files.fileForWriting(baseOffset + start, end - start), end: baseOffset + end };
  }

  private prepare(offset: number, lengthBytes: number): void {
    const baseOffset = this.files.baseOf(offset);
    if (this.active?.baseOffset !== baseOffset) {
      const { file, end } = this.reserve(offset, lengthBytes);
      const region = file.region(0, file.sizeBytes);
      this.release();
      this.active = { file, hold: file.hold()!, region, baseOffset };
      this.readyStart = baseOffset;
      this.reservedEnd = end;
      this.hasNewFile = true;
    } else if (offset + lengthBytes > this.reservedEnd) {
      this.reservedEnd = this.reserve(offset, lengthBytes).end;
    }
    this.readyEnd = this.reservedEnd;
    if (this.prefaults) this.runAhead(offset + lengthBytes);
  }

  /** Page faults cost an append more than all else, so another thread takes them first. */
  private runAhead(neededEnd: number): void {
    const { file, baseOffset } = this.active!;
    const start = this.reservedEnd;
    const wantedEnd = Math.min(neededEnd + this.leadBytes, baseOffset + file.sizeBytes);
    this.leadBytes = Math.min(this.leadBytes + FOLIO_BYTES, MAX_LEAD_BYTES);
    if (wantedEnd > start) {
      try {
        this.reservedEnd = this.reserve(start, wantedEnd - start).end;
        void file.prefault(start - baseOffset, this.reservedEnd - start);
      } catch {
        // The record in hand has its blocks. The append that needs these ones will report the error.
      }
    }
    this.readyEnd = Math.min(this.reservedEnd, neededEnd + FOLIO_BYTES);
  }
}
