import { encodeErasedRecord, type ErasedRecord, type RecordCursor } from "../../format/index.js";
import type { OpenFile } from "../../os/index.js";
import { encodeHeader, encodeTable, HEADER_BYTES, ROW_BYTES, TRAILER_BYTES } from "./packed-layout.js";

const BUFFER_BYTES = 1024 * 1024;
/** An erased record's body of zeros is left out if that saves more than the row that it costs. */
const LEAST_GAP_BYTES = 64;

/** Writes a packed file, record by record. Without a file, it only tells how long that would be. */
export class PackedWriter {
  /** The length of the records so far, as they are kept. */
  keptBytes = 0;
  private readonly runs: number[] = [];
  private lastEnd = -1;
  private buffer: Buffer;
  private bufferedBytes = 0;
  private writtenBytes = 0;

  constructor(
    private readonly baseOffset: number,
    private readonly file?: OpenFile,
  ) {
    this.buffer = Buffer.allocUnsafe(file ? BUFFER_BYTES : 0);
    this.write(encodeHeader());
  }

  get fileBytes(): number {
    return HEADER_BYTES + this.keptBytes + (this.runs.length / 2) * ROW_BYTES + TRAILER_BYTES;
  }

  keep({ physicalOffset, region, start, sizeBytes }: RecordCursor): void {
    this.add(physicalOffset, region.range(start, sizeBytes));
  }

  /** It reads as an ordinary erased record of the same size, so that its queue entry stays right. */
  keepErased(record: ErasedRecord): void {
    const { head, tail } = encodeErasedRecord(record);
    const bodyBytes = record.sizeBytes - head.length - tail.length;
    this.add(
      record.physicalOffset,
      bodyBytes < LEAST_GAP_BYTES ? Buffer.concat([head], head.length + bodyBytes) : head,
    );
    this.add(record.physicalOffset + record.sizeBytes - tail.length, tail);
  }

  finish(): void {
    this.write(encodeTable(this.runs));
    this.flush();
  }

  private add(physicalOffset: number, bytes: Uint8Array): void {
    const { runs } = this;
    if (physicalOffset === this.lastEnd) runs[runs.length - 1]! += bytes.length;
    else runs.push(physicalOffset - this.baseOffset, bytes.length);
    this.lastEnd = physicalOffset + bytes.length;
    this.keptBytes += bytes.length;
    this.write(bytes);
  }

  private write(bytes: Uint8Array): void {
    if (this.file === undefined) return;
    if (this.bufferedBytes + bytes.length > this.buffer.length) this.flush();
    if (bytes.length > this.buffer.length) this.buffer = Buffer.allocUnsafe(bytes.length);
    this.buffer.set(bytes, this.bufferedBytes);
    this.bufferedBytes += bytes.length;
  }

  private flush(): void {
    this.file?.write(this.buffer.subarray(0, this.bufferedBytes), this.writtenBytes);
    this.writtenBytes += this.bufferedBytes;
    this.bufferedBytes = 0;
  }
}
