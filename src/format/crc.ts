import { crc32 } from "node:zlib";

/** RocketMQ's checksum: the CRC-32 of zlib, with the top bit cleared. */
export function maskedCrc(bytes: Uint8Array): number {
  return bytes.length === 0 ? 0 : crc32(bytes) & 0x7fff_ffff;
}
