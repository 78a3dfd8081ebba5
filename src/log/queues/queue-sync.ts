import { dirname } from "node:path";
import { errorCode } from "../../api/index.js";
import { EXT_DIRECTORY, QUEUE_DIRECTORY, QUEUE_ENTRY_BYTES } from "../../format/index.js";
import type { MappedFileQueue } from "../../mapped/index.js";
import { type Disk, Pacer } from "../../os/index.js";
import type { Environment } from "../environment.js";
import type { ConsumeQueue } from "./consume-queue.js";

/** Beyond this many files, one sync of the file system is quicker than one for each. */
export const MAX_SEPARATE_SYNCS = 32;

interface DirtyRange {
  queue: ConsumeQueue;
  files: MappedFileQueue;
  start: number;
  end: number;
}

/** Makes durable the entries that these queues have at the moment of the call. After a failure they count as unsynced. */
export async function syncQueues(
  { disk, clock, paths }: Pick<Environment, "disk" | "clock" | "paths">,
  queues: readonly ConsumeQueue[],
): Promise<void> {
  const marks = queues.map((queue) => ({ queue, offset: queue.syncedOffset, address: queue.extInUse?.syncedAddress }));
  try {
    await syncEntries(disk, paths.root, queues);
    const pacer = new Pacer(clock);
    for (const queue of queues) {
      if (pacer.isDue) await pacer.giveWay();
      if (queue.isDetached) continue;
      queue.entries.files.checkInPlace(queue.syncedOffset * QUEUE_ENTRY_BYTES);
      queue.extInUse?.files.checkInPlace(queue.ext.syncedAddress);
    }
  } catch (error) {
    for (const { queue, offset, address } of marks) {
      queue.syncedOffset = Math.min(queue.syncedOffset, offset);
      if (address !== undefined) queue.ext.syncedAddress = Math.min(queue.ext.syncedAddress, address);
    }
    throw error;
  }
}

async function syncEntries(disk: Disk, root: string, queues: readonly ConsumeQueue[]): Promise<void> {
  const syncsAtOnce = queues.length > MAX_SEPARATE_SYNCS && disk.syncFileSystem !== undefined;
  const ranges: DirtyRange[] = [];
  for (const queue of queues) {
    const { extInUse: ext, entries, syncedOffset, nextOffset } = queue;
    if (!syncsAtOnce) {
      const [start, end] = [syncedOffset * QUEUE_ENTRY_BYTES, nextOffset * QUEUE_ENTRY_BYTES];
      ranges.push({ queue, files: entries.files, start, end });
      if (ext?.endAddress) ranges.push({ queue, files: ext.files, start: ext.syncedAddress, end: ext.endAddress });
    }
    queue.syncedOffset = nextOffset;
    if (ext?.endAddress) ext.syncedAddress = ext.endAddress;
  }
  if (syncsAtOnce) {
    // Each of these directories may be a mount of its own.
    await disk.syncFileSystem!(`${root}/${QUEUE_DIRECTORY}`);
    if (queues.some((queue) => queue.extInUse?.endAddress)) await disk.syncFileSystem!(`${root}/${EXT_DIRECTORY}`);
    return;
  }

  const directories = new Set<string>();
  for (const { queue, files, start, end } of ranges) {
    if (queue.isDetached) continue;
    // A range that takes in a file's first byte may have made the file, and the directories above it.
    if (files.baseOf(end - 1) >= start) {
      for (let path = files.directory; path.length > root.length; path = dirname(path)) directories.add(path);
    }
    for (let base = files.baseOf(start); base < end && !queue.isDetached; base += files.fileSizeBytes) {
      await unlessRemoved(files.flush(Math.max(start, base), Math.min(end, base + files.fileSizeBytes)));
    }
  }
  for (const directory of directories) await unlessRemoved(disk.syncDirectory(directory));
}

/** A deletion or a purge may take a file away while its sync waits. It needs none then. */
export async function unlessRemoved(sync: Promise<void>): Promise<void> {
  try {
    await sync;
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}
