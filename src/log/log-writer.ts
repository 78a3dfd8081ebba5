import { BLANK_BYTES, type Region } from "../format/index.js";
import { alignedToFolios, FOLIO_BYTES, type Hold, type MappedFile, type MappedFileQueue } from "../mapped/index.js";
import { encodeBlank } from "./fillers.js";

/** How far a busy writer's pages are reserved and faulted in ahead of it. A quiet one reserves a folio at a time. */
const MAX_LEAD_BYTES = 8 * FOLIO_BYTES;
/** A writer is busy if it fills a folio with no more syncs than this in between. */
const MAX_SYNCS_WHILE_BUSY = 2;

const WRITE_AHEAD_BYTES = 512 * 1024;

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
  private readyEnd = 0;
  private reservedEnd = 0;
  private leadBytes = 0;
  private syncsSincePreparing = Infinity;
  private writtenAheadEnd = 0;
  private writeAheadBytes = WRITE_AHEAD_BYTES / 32;

  constructor(
    private readonly files: MappedFileQueue,
    private readonly flushMode: "sync" | "async",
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
    if (endOffset + sizeBytes + BLANK_BYTES <= this.readyEnd && endOffset >= this.baseOffset) return endOffset;
    return this.claimAt(this.placeAfter(endOffset, sizeBytes), endOffset, sizeBytes);
  }

  /** As `claim`, for the log's end or the start of the next file. */
  claimAt(physicalOffset: number, endOffset: number, sizeBytes: number): number {
    if (physicalOffset !== endOffset) {
      this.prepare(endOffset, BLANK_BYTES);
      this.reserve(physicalOffset, sizeBytes + BLANK_BYTES);
      // If the next step fails, a later record overwrites this blank, or writes it again.
      this.region.writeBytes(endOffset - this.baseOffset, encodeBlank(physicalOffset - endOffset));
      // Sealing a file early is no sign of a busy writer, for whom megabytes would be reserved ahead.
      if (this.placeAfter(endOffset, sizeBytes) === endOffset) this.release();
    }
    this.prepare(physicalOffset, sizeBytes + BLANK_BYTES);
    return physicalOffset;
  }

  /** Gives disk blocks to records of these sizes, so that no `claim` for them finds the disk full. */
  reserveFor(endOffset: number, records: readonly { sizeBytes: number }[]): void {
    let start = endOffset;
    let end = endOffset;
    for (const { sizeBytes } of records) {
      const physicalOffset = this.placeAfter(end, sizeBytes);
      if (physicalOffset !== end) {
        this.reserve(start, end + BLANK_BYTES - start);
        start = physicalOffset;
      }
      end = physicalOffset + sizeBytes;
    }
    if (end + BLANK_BYTES > this.reservedEnd || start < this.baseOffset) this.reserve(start, end + BLANK_BYTES - start);
  }

  /**
   * The first sync of a reserved block costs the file system a journal commit. So where syncs are small and someone
   * waits for each, one of them takes the next blocks along. Returns how far the sync that is about to run should reach.
   */
  async extendSync(fromOffset: number, endOffset: number): Promise<number> {
    const { active } = this;
    this.syncsSincePreparing += 1;
    const isWorthIt = this.flushMode === "sync" && endOffset - fromOffset <= WRITE_AHEAD_BYTES / 4;
    const start = Math.max(this.writtenAheadEnd, endOffset);
    if (!isWorthIt || active === undefined || start < active.baseOffset || start - endOffset > endOffset - fromOffset)
      return endOffset;
    const end = Math.min(start + this.writeAheadBytes, this.reservedEnd);
    if (end <= start) return endOffset;
    // A program that appends one message should not pay for a thousand.
    this.writeAheadBytes = Math.min(2 * this.writeAheadBytes, WRITE_AHEAD_BYTES);
    await active.file.prefault(start - active.baseOffset, end - start);
    return (this.writtenAheadEnd = end);
  }

  release(): void {
    // The writer is leaving this file, so all of it is for readers now.
    this.active?.file.readAheadBelow(this.active.file.sizeBytes);
    this.active?.hold.release();
    this.active = undefined;
    this.readyEnd = this.reservedEnd = 0;
    // The next preparation will not be due to a filled folio, and so says nothing of how busy the writer is.
    this.syncsSincePreparing = Infinity;
  }

  private reserve(offset: number, lengthBytes: number): { file: MappedFile; end: number } {
    const baseOffset = this.files.baseOf(offset);
    const [start, end] = alignedToFolios(
      this.files.pool.disk,
      offset - baseOffset,
      lengthBytes,
      this.files.fileSizeBytes,
    );
    return { file: this.files.fileForWriting(baseOffset + start, end - start), end: baseOffset + end };
  }

  private prepare(offset: number, lengthBytes: number): void {
    const baseOffset = this.files.baseOf(offset);
    const isBusy = this.syncsSincePreparing <= MAX_SYNCS_WHILE_BUSY;
    if (this.active?.baseOffset !== baseOffset) {
      const { file, end } = this.reserve(offset, lengthBytes);
      const region = file.region(0, file.sizeBytes);
      this.release();
      this.active = { file, hold: file.hold()!, region, baseOffset };
      this.reservedEnd = end;
      this.hasNewFile = true;
    } else if (offset + lengthBytes > this.reservedEnd) {
      this.reservedEnd = this.reserve(offset, lengthBytes).end;
    }
    this.readyEnd = this.reservedEnd;
    this.syncsSincePreparing = 0;
    // A sync writes each dirty folio whole. Read-ahead makes folios of megabytes, and without it they are single pages.
    this.active.file.readAheadBelow(isBusy ? this.files.fileSizeBytes : offset - baseOffset);
    if (isBusy) this.runAhead(offset + lengthBytes);
    else this.leadBytes = 0;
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
