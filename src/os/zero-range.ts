import type { OpenFile } from "./disk.js";

const CHUNK_BYTES = 256 * 1024;
const BLOCK_BYTES = 4096;
const ZEROS = Buffer.alloc(CHUNK_BYTES);

export function isAllZero(bytes: Uint8Array): boolean {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    const piece = bytes.subarray(at, at + CHUNK_BYTES);
    if (ZEROS.compare(piece, 0, piece.length, 0, piece.length) !== 0) return false;
  }
  return true;
}

/** Makes a range read as zeros, unsynced. True if that was done by punching a hole, which also frees its blocks. */
export async function zeroRange(file: OpenFile, start: number, end: number): Promise<boolean> {
  if (start >= end || (await file.punchHole(start, end - start))) return true;
  // Blocks that are zero already are left alone: writing to a hole would take disk space.
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - start));
  for (let chunkStart = start; chunkStart < end; chunkStart += CHUNK_BYTES) {
    const chunkEnd = chunkStart + file.read(buffer.subarray(0, Math.min(CHUNK_BYTES, end - chunkStart)), chunkStart);
    for (let from = chunkStart; from < chunkEnd;) {
      const to = Math.min(chunkEnd, from - (from % BLOCK_BYTES) + BLOCK_BYTES);
      if (!isAllZero(buffer.subarray(from - chunkStart, to - chunkStart)))
        file.write(ZEROS.subarray(0, to - from), from);
      from = to;
    }
  }
  return false;
}
