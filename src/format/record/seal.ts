import { PROPERTY } from "../properties.js";

// RocketMQ's body CRC misses a tear in the header or the properties. The seal is its optional last property, which
// covers the whole record before it: the name, 0x01, ten decimal digits with the least significant first, and 0x02.
export const SEAL_BYTES = 20;

const NAME = Buffer.from(PROPERTY.seal);
const NAME_HIGH = NAME.readInt32BE(0);
const NAME_LOW = NAME.readInt32BE(4);

/** For each number below 10,000, its four digits in reverse, as one big-endian word. */
const REVERSED_DIGITS = new Int32Array(10_000).fill(0x3030_3030);
for (let value = 1; value < REVERSED_DIGITS.length; value++) {
  REVERSED_DIGITS[value] = ((0x30 + (value % 10)) << 24) | (REVERSED_DIGITS[(value / 10) | 0]! >> 8);
}

const lowDigits = (crc: number): number => REVERSED_DIGITS[crc % 10_000]!;
const middleDigits = (crc: number): number => REVERSED_DIGITS[((crc / 10_000) | 0) % 10_000]!;
const highDigits = (crc: number): number => REVERSED_DIGITS[(crc / 100_000_000) | 0]! >> 16;

export function writeSeal(view: DataView, at: number, crc: number): void {
  view.setInt32(at, NAME_HIGH);
  view.setInt32(at + 4, NAME_LOW);
  view.setUint8(at + 8, 1);
  view.setInt32(at + 9, lowDigits(crc));
  view.setInt32(at + 13, middleDigits(crc));
  view.setInt16(at + 17, highDigits(crc));
  view.setUint8(at + 19, 2);
}

export function hasSealShape(view: DataView, at: number): boolean {
  return (
    view.getInt32(at) === NAME_HIGH &&
    view.getInt32(at + 4) === NAME_LOW &&
    view.getUint8(at + 8) === 1 &&
    view.getUint8(at + 19) === 2
  );
}

export function sealHolds(view: DataView, at: number, crc: number): boolean {
  return (
    view.getInt32(at + 9) === lowDigits(crc) &&
    view.getInt32(at + 13) === middleDigits(crc) &&
    view.getInt16(at + 17) === highDigits(crc)
  );
}
