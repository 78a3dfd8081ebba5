import { crc32 } from "node:zlib";
import { JettisonError, quote } from "../api/index.js";

// Our own small files are lines of text: eight hexadecimal digits of CRC-32, a space, and the JSON that they cover.
const PREFIX_BYTES = 9;
const NEWLINE = 0x0a;

const prefixOf = (json: string | Buffer): string => `${crc32(json).toString(16).padStart(8, "0")} `;

export function encodeLine(value: object): Buffer {
  const json = JSON.stringify(value);
  return Buffer.from(`${prefixOf(json)}${json}\n`);
}

/** The sound lines, and the position of the first byte that belongs to none. */
export function decodeLines<T>(content: Buffer): { values: T[]; firstBadByte: number | undefined } {
  const values: T[] = [];
  let firstBadByte: number | undefined;
  for (let start = 0; start < content.length;) {
    const end = content.indexOf(NEWLINE, start);
    const value = end < 0 ? undefined : decodeLine<T>(content.subarray(start, end));
    if (value === undefined) firstBadByte ??= start;
    else values.push(value);
    start = end < 0 ? content.length : end + 1;
  }
  return { values, firstBadByte };
}

export function decodeLine<T>(line: Buffer): T | undefined {
  const json = line.subarray(PREFIX_BYTES);
  if (json[0] !== "{".charCodeAt(0) || line.toString("latin1", 0, PREFIX_BYTES) !== prefixOf(json)) return undefined;
  try {
    return JSON.parse(json.toString()) as T;
  } catch {
    return undefined;
  }
}

/** For a file that is one line with its version. Undefined if the file is missing or damaged. */
export function decodeVersioned<T>(path: string, content: Buffer | undefined, version: number): T | undefined {
  const [value] = decodeLines<T & { version: number }>(content ?? Buffer.alloc(0)).values;
  if (value !== undefined) checkFormatVersion(path, value.version, version);
  return value;
}

export function checkFormatVersion(path: string, found: unknown, known: number): void {
  if (Number.isInteger(found) && (found as number) >= 1 && (found as number) <= known) return;
  throw new JettisonError(
    "UNSUPPORTED_STORE",
    `${quote(path)} has format version ${quote(found)}, and this release reads up to version ${known}. Upgrade Jettison.`,
  );
}
