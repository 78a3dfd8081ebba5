import { FILLER_SIZE, QUEUE_ENTRY, QUEUE_ENTRY_BYTES, readInt64, viewOf } from "../../format/index.js";
import { withFileAsync, zeroRange } from "../../os/index.js";
import { HOLD_LIMIT_MS } from "../commit-log.js";
import type { LogScanner } from "../log-scanner.js";
import type { ConsumeQueue } from "./consume-queue.js";

const CHUNK_BYTES = 1024 * QUEUE_ENTRY_BYTES;

/** The first of the files for the queue's messages that is missing or has the wrong length. */
export function findBrokenFile(queue: ConsumeQueue): string | undefined {
  if (queue.isEmpty) return undefined;
  const { files } = queue.entries;
  const end = queue.nextOffset * QUEUE_ENTRY_BYTES;
  for (let base = files.baseOf(queue.minOffset * QUEUE_ENTRY_BYTES); base < end; base += files.fileSizeBytes) {
    if (files.pool.disk.stat(files.pathOf(base))?.sizeBytes !== files.fileSizeBytes) return files.pathOf(base);
  }
  return undefined;
}

/** Sets a queue's offsets from its files, with no checkpoint. False if they are not one unbroken run of entries. */
export function loadFromFiles(queue: ConsumeQueue, scanner: LogScanner): boolean {
  const isWhole = countFiles(queue);
  queue.syncedOffset = queue.nextOffset;
  if (!queue.isEmpty && scanner.isRecordAt(queue.lastRecordOffset)) queue.lastWriteMs = scanner.record.storeTimestamp;
  return isWhole;
}

function countFiles(queue: ConsumeQueue): boolean {
  const { files } = queue.entries;
  const bases = files.list();
  const isWhole = (base: number, index: number): boolean =>
    base === files.baseOf(bases[0]!) + index * files.fileSizeBytes &&
    files.pool.disk.stat(files.pathOf(base))?.sizeBytes === files.fileSizeBytes;
  if (bases.length === 0 || !bases.every(isWhole)) return false;

  queue.restartAt(bases[0]! / QUEUE_ENTRY_BYTES);
  const end = bases.at(-1)! + files.fileSizeBytes;
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let offset = bases[0]!; offset < end;) {
    const chunk = buffer.subarray(0, Math.min(CHUNK_BYTES, files.baseOf(offset) + files.fileSizeBytes - offset));
    files.readInto(chunk, offset);
    const usedBytes = countEntries(queue, chunk);
    offset += usedBytes;
    if (usedBytes === chunk.length) continue;
    // Entries after an empty one mean that a page was lost.
    const nextFile = files.baseOf(offset) + files.fileSizeBytes;
    if (chunk.subarray(usedBytes).some((byte) => byte !== 0)) return false;
    return nextFile >= end || queue.entries.load(nextFile / QUEUE_ENTRY_BYTES).sizeBytes === 0;
  }
  return true;
}

/** Takes the chunk's leading entries into the queue's counts, and returns their length. */
function countEntries(queue: ConsumeQueue, chunk: Buffer): number {
  const view = viewOf(chunk);
  for (let at = 0; at < chunk.length; at += QUEUE_ENTRY_BYTES) {
    const physicalOffset = readInt64(view, at + QUEUE_ENTRY.physicalOffset);
    const sizeBytes = view.getInt32(at + QUEUE_ENTRY.sizeBytes);
    if (sizeBytes === FILLER_SIZE) {
      queue.restartAt(queue.nextOffset + 1);
      continue;
    }
    if (sizeBytes <= 0 || physicalOffset < Math.max(0, queue.lastRecordOffset)) return at;
    if (queue.isEmpty) queue.firstRecordOffset = physicalOffset;
    if (physicalOffset !== queue.lastRecordOffset) queue.bytes += sizeBytes;
    queue.lastRecordOffset = physicalOffset;
    queue.nextOffset += 1;
  }
  return chunk.length;
}

/**
 * Removes whatever the files hold from `nextOffset` on, and returns the paths that it changed, unsynced.
 * We never look there, but Java finds a queue's end by looking for an empty entry.
 */
export async function clearStaleEntries(queue: ConsumeQueue): Promise<{ files: string[]; removed: string[] }> {
  const { files } = queue.entries;
  const end = queue.nextOffset * QUEUE_ENTRY_BYTES;
  const changed = { files: [] as string[], removed: [] as string[] };
  for (const base of files.list().reverse()) {
    if (base + files.fileSizeBytes <= end) break;
    const path = files.pathOf(base);
    const isWhole = files.pool.disk.stat(path)?.sizeBytes === files.fileSizeBytes;
    // In an empty queue the file may be the remains of a write that was lost, with no sound entry before the end.
    if (base >= end || !isWhole || (queue.isEmpty && queue.entries.load(queue.nextOffset - 1).sizeBytes <= 0)) {
      await files.removeFile(base, 0);
      changed.removed.push(path);
      continue;
    }
    await withFileAsync(files.pool.disk, path, "write", (file) => zeroRange(file, end - base, files.fileSizeBytes));
    changed.files.push(path);
  }
  queue.entries.forgetReservation();
  return changed;
}

/** Overwrites the dropped entries that share a file with a kept one. RocketMQ serves whatever an entry points to. */
export function blankDroppedEntries(queue: ConsumeQueue): void {
  const keptOffset = queue.isEmpty ? queue.nextOffset - 1 : queue.minOffset;
  const { entries } = queue;
  const { files } = entries;
  if (queue.isDetached || files.pool.disk.stat(files.pathOf(keptOffset * QUEUE_ENTRY_BYTES)) === undefined) return;
  entries.blankBefore(keptOffset);
  queue.syncedOffset = Math.min(queue.syncedOffset, entries.firstInFileOf(keptOffset));
}

/** For a read-only store, whose writer may have removed the queue's first files. */
export function skipRemovedFiles(queue: ConsumeQueue): void {
  const firstOffset = (queue.entries.files.list()[0] ?? 0) / QUEUE_ENTRY_BYTES;
  if (firstOffset <= queue.minOffset) return;
  queue.minOffset = Math.min(firstOffset, queue.nextOffset);
  if (!queue.isEmpty) queue.firstRecordOffset = queue.entries.load(queue.minOffset).physicalOffset;
}

/** Removes the files that hold only entries below `minOffset`. The last entry's file stays: it tells Java the next offset. */
export async function removeDroppedFiles(
  queue: ConsumeQueue,
  minOffset: number,
  discard: (path: string) => Promise<void>,
): Promise<void> {
  const keptOffset = Math.min(minOffset, queue.nextOffset - 1);
  const extAddress = queue.isEmpty ? undefined : queue.entries.load(queue.minOffset).extAddress;
  const streams = [{ files: queue.entries.files, keptFrom: keptOffset * QUEUE_ENTRY_BYTES }];
  if (extAddress !== undefined) streams.push({ files: queue.ext.files, keptFrom: extAddress });
  for (const { files, keptFrom } of streams) {
    for (const base of files.list().filter((each) => each + files.fileSizeBytes <= keptFrom)) {
      await files.unmapFile(base, HOLD_LIMIT_MS);
      // Once the topic is deleted, this path may come to be a new topic's.
      if (queue.isDetached) return;
      await discard(files.pathOf(base));
    }
  }
  queue.removedOffset = keptOffset;
}
