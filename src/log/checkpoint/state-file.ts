import { crc32 } from "node:zlib";
import { checkFormatVersion, decodeLine, encodeLine, viewOf } from "../../format/index.js";
import type { Disk } from "../../os/index.js";
import type { CommitLog } from "../commit-log.js";
import type { FileSizes } from "../environment.js";
import type { IndexFileState } from "../key-index/key-index.js";
import type { Range } from "../sealed-ranges.js";

/** The same as the journal's, so that the first release is kept out even if one of the two is lost. */
export const STATE_VERSION = 2;

/** After the header line, each queue is these numbers, as big-endian doubles, in the order of the header's topics. */
const ROW_BYTES = 7 * 8;

/** The store as it was when the log ended at `endOffset`. All that this describes was synced before it was saved. */
export interface StoreState {
  version: number;
  /** The store was last opened with this option on. */
  compaction?: boolean | undefined;
  /** Set by a clean stop: how we left the two files that Java changes whenever it changes anything else. */
  closed: { checkpoint: string; dataVersion: string } | undefined;
  journalSeq: number;
  sizes: FileSizes;
  minOffset: number;
  /** The first release does not save it, and then it is `minOffset`. */
  agedBelow?: number | undefined;
  endOffset: number;
  lastRecordOffset: number;
  sealed: Range[];
  /** Each projection's state is saved under its name. */
  index: IndexFileState[];
}

interface StateHeader extends StoreState {
  topics: [name: string, queues: number][];
  rowsCrc: number;
}

export interface LoadedState extends StateHeader {
  rows: Buffer;
}

export function encodeState(state: StoreState, table: CommitLog["topicQueueTable"]): Buffer {
  const topics = Array.from(table, ([name, queues]): [string, number] => [name, queues.size]);
  const rows = Buffer.allocUnsafe(ROW_BYTES * topics.reduce((sum, [, queues]) => sum + queues, 0));
  const view = viewOf(rows);
  let at = 0;
  for (const queues of table.values()) {
    for (const queue of queues.values()) {
      view.setFloat64(at, queue.queueId);
      view.setFloat64(at + 8, queue.minOffset);
      view.setFloat64(at + 16, queue.nextOffset);
      view.setFloat64(at + 24, queue.bytes);
      view.setFloat64(at + 32, queue.firstRecordOffset);
      view.setFloat64(at + 40, queue.lastRecordOffset);
      view.setFloat64(at + 48, queue.lastWriteMs);
      at += ROW_BYTES;
    }
  }
  const header: StateHeader = { ...state, topics, rowsCrc: checksum(rows) };
  return Buffer.concat([encodeLine(header), rows]);
}

/** Puts the saved queues of the wanted topics into the log's table. */
export function restoreQueues(state: LoadedState, log: CommitLog, isWanted: (topic: string) => boolean): void {
  const view = viewOf(state.rows);
  let at = 0;
  for (const [topic, queues] of state.topics) {
    const end = at + queues * ROW_BYTES;
    for (at = isWanted(topic) ? at : end; at < end; at += ROW_BYTES) {
      const queue = log.queueFor(topic, view.getFloat64(at));
      queue.minOffset = view.getFloat64(at + 8);
      queue.nextOffset = queue.syncedOffset = view.getFloat64(at + 16);
      queue.bytes = view.getFloat64(at + 24);
      queue.firstRecordOffset = view.getFloat64(at + 32);
      queue.lastRecordOffset = view.getFloat64(at + 40);
      queue.lastWriteMs = view.getFloat64(at + 48);
    }
  }
}

export function readState(disk: Disk, path: string): { state: LoadedState | undefined; damaged: string[] } {
  const damaged: string[] = [];
  for (const copyPath of [path, `${path}.bak`]) {
    const content = disk.readFile(copyPath);
    if (content === undefined) continue;
    const lineEnd = Math.max(0, content.indexOf("\n"));
    const header = decodeLine<StateHeader>(content.subarray(0, lineEnd));
    const rows = content.subarray(lineEnd + 1);
    if (header !== undefined) checkFormatVersion(copyPath, header.version, STATE_VERSION);
    if (header?.rowsCrc === checksum(rows)) return { state: { ...header, rows }, damaged };
    damaged.push(copyPath);
  }
  return { state: undefined, damaged };
}

function checksum(rows: Buffer): number {
  return rows.length === 0 ? 0 : crc32(rows);
}
