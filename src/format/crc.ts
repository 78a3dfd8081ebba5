import { crc32 } from "node:zlib";

const MASK = 0x7fff_ffff;

/** RocketMQ's checksum: the CRC-32 of zlib, with the top bit cleared. */
export function maskedCrc(bytes: Uint8Array): number {
  return bytes.length === 0 ? 0 : crc32(bytes) & MASK;
}

/** A call into zlib costs as much as this many bytes do in `shortMaskedCrc`, and most records are shorter. */
export const SHORT_CRC_BYTES = 448;

/** Row r holds, for each byte, what it adds to the CRC when r more bytes follow it. */
const TABLE = new Int32Array(16 * 256);
for (let byte = 0; byte < 256; byte++) {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb8_8320 ^ (crc >>> 1) : crc >>> 1;
  TABLE[byte] = crc;
}
for (let at = 256; at < TABLE.length; at++) TABLE[at] = TABLE[TABLE[at - 256]! & 0xff]! ^ (TABLE[at - 256]! >>> 8);

/** What a little-endian word adds to the CRC when this many words follow it. */
function share(word: number, wordsAfter: number): number {
  const row = 1024 * wordsAfter;
  return (
    TABLE[row + 768 + (word & 0xff)]! ^
    TABLE[row + 512 + ((word >>> 8) & 0xff)]! ^
    TABLE[row + 256 + ((word >>> 16) & 0xff)]! ^
    TABLE[row + (word >>> 24)]!
  );
}

/** The same as `maskedCrc`, 16 bytes at a step. */
export function shortMaskedCrc(view: DataView, start: number, end: number): number {
  let crc = -1;
  let at = start;
  for (; at + 16 <= end; at += 16) {
    const rest =
      share(view.getInt32(at + 4, true), 2) ^
      share(view.getInt32(at + 8, true), 1) ^
      share(view.getInt32(at + 12, true), 0);
    crc = share(view.getInt32(at, true) ^ crc, 3) ^ rest;
  }
  for (; at + 4 <= end; at += 4) crc = share(view.getInt32(at, true) ^ crc, 0);
  for (; at < end; at++) crc = TABLE[(crc ^ view.getUint8(at)) & 0xff]! ^ (crc >>> 8);
  return ~crc & MASK;
}
