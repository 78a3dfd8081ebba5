import { readInt64, viewOf, writeInt64 } from "../../format/index.js";
import { type Disk, withFileAsync } from "../../os/index.js";

// RocketMQ's `checkpoint` starts with three store times: of the newest record that is flushed in the log, in the
// queues, and in a full index file. Java's recovery starts from them.
const TIMES_BYTES = 24;
/** RocketMQ 5.5 starts from the log offset here instead, unless it is 0. One that it left would soon be wrong. */
const QUEUES_OFFSET_AT = 40;
const FILE_BYTES = 4096;

export interface JavaCheckpoint {
  logMs: number;
  queuesMs: number;
  indexMs: number;
}

export function readJavaCheckpoint(disk: Disk, path: string): JavaCheckpoint | undefined {
  const content = disk.readFile(path);
  if (content === undefined || content.length < TIMES_BYTES) return undefined;
  const view = viewOf(content);
  return { logMs: readInt64(view, 0), queuesMs: readInt64(view, 8), indexMs: readInt64(view, 16) };
}

export function writeJavaCheckpoint(disk: Disk, path: string, times: JavaCheckpoint, sync: boolean): Promise<void> {
  const content = Buffer.alloc(TIMES_BYTES);
  const view = viewOf(content);
  [times.logMs, times.queuesMs, times.indexMs].forEach((timeMs, index) => writeInt64(view, 8 * index, timeMs));
  return withFileAsync(disk, path, "create", async (file) => {
    if (file.stat().sizeBytes < FILE_BYTES) file.resize(FILE_BYTES);
    file.write(content, 0);
    file.write(Buffer.alloc(8), QUEUES_OFFSET_AT);
    if (sync) await file.sync();
  });
}

export function fingerprint(value: object): string {
  return Object.values(value).join();
}
