import { resolve } from "node:path";
import { checkNumber, checkObject, checkType, JettisonError, quote } from "../api/index.js";
import { QUEUE_ENTRY_BYTES } from "../format/index.js";
import { DEFAULT_MAX_MAPPED_FILES } from "../mapped/index.js";
import type { StoreOptions } from "./options.js";

const KIB = 1024;
const MIB = 1024 * KIB;
/** Java maps a file into one buffer, whose size is a 32-bit number. */
const MAX_FILE_BYTES = 2 ** 31 - 1;

const DEFAULT_DELAYS_MS = [1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200].map(
  (seconds) => seconds * 1000,
);

/** For each number among the options: its default, least and greatest value. */
const NUMBERS = {
  flushIntervalMs: [500, 1, 3_600_000],
  retentionMs: [Infinity, 1, Number.MAX_SAFE_INTEGER],
  retentionBytes: [Infinity, 1, Number.MAX_SAFE_INTEGER],
  commitLogFileSize: [1024 * MIB, 256, MAX_FILE_BYTES],
  consumeQueueFileSize: [6_000_000, QUEUE_ENTRY_BYTES, MAX_FILE_BYTES - QUEUE_ENTRY_BYTES],
  consumeQueueExtFileSize: [48 * MIB, 24, MAX_FILE_BYTES],
  indexSlots: [5_000_000, 1, 100_000_000],
  indexEntries: [20_000_000, 2, 80_000_000],
  maxMessageBytes: [4 * MIB, 1, 256 * MIB],
  maxMappedFiles: [DEFAULT_MAX_MAPPED_FILES, 1, Number.MAX_SAFE_INTEGER],
  eraseBytesPerSecond: [256 * MIB, KIB, Number.MAX_SAFE_INTEGER],
  reserveBytes: [MIB, 0, MAX_FILE_BYTES],
} as const;
const FLAGS = { readOnly: false, create: true, background: true, consumeQueueExt: false };
const OTHERS = ["dir", "flush", "mapper", "delayLevelsMs", "logger", "disk", "clock"];

/** The options, checked and with their defaults. A limit that is off is Infinity. */
export type Settings = Record<keyof typeof NUMBERS, number> &
  Record<keyof typeof FLAGS, boolean> & { root: string; flush: "sync" | "async"; delayLevelsMs: readonly number[] };

export function resolveSettings(options: StoreOptions): Settings {
  checkObject(options, "The store's options", [...Object.keys(NUMBERS), ...Object.keys(FLAGS), ...OTHERS]);
  const { dir, flush = "sync", mapper = "libc", delayLevelsMs = DEFAULT_DELAYS_MS } = options;
  if (typeof dir !== "string" || dir === "" || dir.includes("\0")) throw invalid("dir", dir, "the store's directory");
  if (flush !== "sync" && flush !== "async") throw invalid("flush", flush, '"sync" or "async"');
  if (mapper !== "libc" && mapper !== "mmap-io") throw invalid("mapper", mapper, '"libc" or "mmap-io"');
  if (!(delayLevelsMs.length > 0)) throw invalid("delayLevelsMs", delayLevelsMs, "at least one delay");

  const settings = { root: resolve(dir), flush } as Settings;
  settings.delayLevelsMs = Array.from(delayLevelsMs, (delayMs) => checkNumber(delayMs, "A delay level", 0));
  for (const name of Object.keys(NUMBERS) as (keyof typeof NUMBERS)[]) {
    const [fallback, least, greatest] = NUMBERS[name];
    settings[name] = options[name] === undefined ? fallback : checkNumber(options[name], name, least, greatest);
  }
  for (const name of Object.keys(FLAGS) as (keyof typeof FLAGS)[]) {
    checkType(options[name], name, "boolean");
    settings[name] = options[name] ?? FLAGS[name];
  }
  // As in RocketMQ, a queue file holds whole entries.
  settings.consumeQueueFileSize = Math.ceil(settings.consumeQueueFileSize / QUEUE_ENTRY_BYTES) * QUEUE_ENTRY_BYTES;
  return settings;
}

function invalid(name: string, value: unknown, wanted: string): JettisonError {
  return new JettisonError("INVALID_ARGUMENT", `${name} is ${quote(value)}. Give ${wanted}.`);
}
