import type { Logger } from "../api/index.js";
import type { Clock, Disk, MapperName } from "../os/index.js";

export interface StoreOptions {
  dir: string;
  /** "sync" (default): an append resolves when it is durable. "async": when it is readable. */
  flush?: "sync" | "async" | undefined;
  /** With async flush, how soon after an append its sync begins. Default 500. */
  flushIntervalMs?: number | undefined;
  mapper?: MapperName | undefined;
  /** Takes no lock and changes nothing. Shows the store as it was on opening, less whatever is deleted later. */
  readOnly?: boolean | undefined;
  /** False refuses a directory that holds no store. Default true. */
  create?: boolean | undefined;
  /** False turns off retention and delayed delivery, for one-shot tools. Default true. */
  background?: boolean | undefined;
  /** Remove CommitLog files that were last written longer ago than this. Off by default. */
  retentionMs?: number | undefined;
  /** Remove the oldest CommitLog files while the log is longer than this. Off by default. */
  retentionBytes?: number | undefined;
  /** Sizes apply where the store has no such file yet. Defaults: 1 GiB and 6,000,000. */
  commitLogFileSize?: number | undefined;
  consumeQueueFileSize?: number | undefined;
  /** Also write ConsumeQueueExt files. Default false. */
  consumeQueueExt?: boolean | undefined;
  consumeQueueExtFileSize?: number | undefined;
  /** RocketMQ's `maxHashSlotNum` and `maxIndexNum`. Defaults: 5,000,000 and 20,000,000. */
  indexSlots?: number | undefined;
  indexEntries?: number | undefined;
  /** The largest body. Default 4 MiB. */
  maxMessageBytes?: number | undefined;
  /** The delay of each level, from level 1. Default: RocketMQ's 18 levels. */
  delayLevelsMs?: readonly number[] | undefined;
  /** Idle files are unmapped beyond this many. Default 30,000. */
  maxMappedFiles?: number | undefined;
  /** The pace at which erasure reads and rewrites the CommitLog. Default 256 MiB. */
  eraseBytesPerSecond?: number | undefined;
  /** Disk space set aside so that a deletion works on a full disk. Default 1 MiB, plus room for the store's tables. */
  reserveBytes?: number | undefined;
  logger?: Logger | undefined;
  /** For tests: see `jettison-mq/testing`. */
  disk?: Disk | undefined;
  clock?: Clock | undefined;
}
