import { resolve } from "node:path";
import { optionsOf, parseWith, type Resolved } from "../api/index.js";
import { QUEUE_ENTRY_BYTES } from "../format/index.js";
import { STORE_OPTIONS, type StoreOptions } from "./options.js";

/** The options, checked and with their defaults. A limit that is off is Infinity. */
export interface Settings extends Omit<Resolved<typeof STORE_OPTIONS>, "dir" | "mapper" | "logger" | "disk" | "clock"> {
  root: string;
  retentionMs: number;
  retentionBytes: number;
}

export function resolveSettings(options: StoreOptions): Settings {
  const checked = parseWith(optionsOf(STORE_OPTIONS), options);
  return {
    ...checked,
    root: resolve(checked.dir),
    retentionMs: checked.retentionMs ?? Infinity,
    retentionBytes: checked.retentionBytes ?? Infinity,
    // As in RocketMQ, a queue file holds whole entries.
    consumeQueueFileSize: Math.ceil(checked.consumeQueueFileSize / QUEUE_ENTRY_BYTES) * QUEUE_ENTRY_BYTES,
  };
}
