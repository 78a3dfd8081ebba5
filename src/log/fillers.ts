// What stands in the log where no message does.

import { BLANK_BYTES, encodeErasedRecord, MAGIC_BLANK, MIN_RECORD_BYTES, RECORD } from "../format/index.js";
import type { OpenFile } from "../os/index.js";

const MAX_FILLER_BYTES = 1024 * 1024;

/** The start of the blank that takes up the last `sizeBytes` of a file. */
export function encodeBlank(sizeBytes: number): Buffer {
  const blank = Buffer.alloc(BLANK_BYTES);
  blank.writeInt32BE(sizeBytes, RECORD.sizeBytes);
  blank.writeInt32BE(MAGIC_BLANK, RECORD.magic);
  return blank;
}

/** Covers a stretch of zeros with erased records, which RocketMQ can walk past. */
export function fillWithErased(file: OpenFile, base: number, start: number, end: number, storeTimestamp: number): void {
  for (let physicalOffset = start; end - physicalOffset >= MIN_RECORD_BYTES;) {
    // Halving the limit leaves the last piece room to be a record too.
    const sizeBytes = end - physicalOffset > MAX_FILLER_BYTES ? MAX_FILLER_BYTES / 2 : end - physicalOffset;
    const { head, tail } = encodeErasedRecord({ physicalOffset, sizeBytes, storeTimestamp });
    file.write(head, physicalOffset - base);
    file.write(tail, physicalOffset - base + sizeBytes - tail.length);
    physicalOffset += sizeBytes;
  }
}
