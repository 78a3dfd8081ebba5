import { crc32 } from "node:zlib";

/** RocketMQ keeps 31 bits of the CRC-32 of zlib. */
export const CRC_MASK = 0x7fff_ffff;
const POLYNOMIAL = 0xedb8_8320;

export function maskedCrc(bytes: Uint8Array): number {
  return bytes.length === 0 ? 0 : crc32(bytes) & CRC_MASK;
}

/** A call into native code costs as much as this many bytes do in `shortCrc`. */
export const SHORT_CRC_BYTES = 300;

/** Row r holds, for each byte, what it adds to the CRC when r more bytes follow it. */
const TABLE = new Int32Array(16 * 256);
for (let byte = 0; byte < 256; byte++) {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? POLYNOMIAL ^ (crc >>> 1) : crc >>> 1;
  TABLE[byte] = crc;
}
const afterZeroByte = (crc: number): number => TABLE[crc & 0xff]! ^ (crc >>> 8);
for (let at = 256; at < TABLE.length; at++) TABLE[at] = afterZeroByte(TABLE[at - 256]!);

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

/** What zlib's `crc32` gives, as a signed number, 16 bytes at a step. */
export function shortCrc(view: DataView, start: number, end: number, earlierCrc: number): number {
  let crc = ~earlierCrc;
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
  return ~crc;
}

/** Multiplies two polynomials modulo the CRC's own. As in a CRC, the top bit is the constant term. */
function multiply(left: number, right: number): number {
  let product = 0;
  for (let bit = 31; bit >= 0; bit--) {
    product ^= right & -((left >>> bit) & 1);
    right = (right >>> 1) ^ (POLYNOMIAL & -(right & 1));
  }
  return product;
}

/** Entry n is x^(8n): multiplying a CRC by it moves the CRC past n bytes. */
const SHIFTS = new Int32Array(4097);
SHIFTS[0] = 1 << 31;
for (let bytes = 1; bytes < SHIFTS.length; bytes++) SHIFTS[bytes] = afterZeroByte(SHIFTS[bytes - 1]!);

/** The CRC of two stretches joined, from the CRC of each. A body is in two checksums, and this way is read only once. */
export function joinCrcs(firstCrc: number, secondCrc: number, secondBytes: number): number {
  let crc = multiply(firstCrc, SHIFTS[secondBytes & 4095]!);
  for (let pages = secondBytes >>> 12, shift = SHIFTS[4096]!; pages > 0; pages >>>= 1, shift = multiply(shift, shift)) {
    if (pages & 1) crc = multiply(crc, shift);
  }
  return crc ^ secondCrc;
}
