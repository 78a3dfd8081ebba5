import { EXT_DIRECTORY, QUEUE_DIRECTORY } from "../format/index.js";
import { Discarded } from "../log/index.js";
import { writeDurably } from "../os/index.js";
import { cleanUnusedTopic } from "../removal/index.js";
import type { Core } from "../store/core.js";
import { listTopicDirectories } from "./queue-directories.js";

/** The directories whose content the log can give again. */
export const DERIVED_DIRECTORIES = [QUEUE_DIRECTORY, EXT_DIRECTORY];

export type NextOffsets = { topic: string; queueId: number; nextOffset: number }[];

/** Half-built files look whole, so this stays until the checkpoint that follows a rebuild. */
export async function markRebuilding({ disk, paths }: Core): Promise<void> {
  await writeDurably(disk, paths.rebuilding, Buffer.alloc(0));
  await disk.syncDirectory(paths.own);
}

/** Empties the queue table and moves all queue files aside. Returns what only the queues knew. */
export async function discardQueues(core: Core): Promise<NextOffsets> {
  const { log, reclaimer, settings } = core;
  const nextOffsets = [...log.allQueues()]
    .filter((queue) => queue.lastRecordOffset < log.endOffset)
    .map(({ topic, queueId, nextOffset }) => ({ topic, queueId, nextOffset }));
  const onDisk = DERIVED_DIRECTORIES.flatMap((kind) => listTopicDirectories(core, `${settings.root}/${kind}`));
  const discarded = cleanUnusedTopic(core, [...new Set([...log.topicQueueTable.keys(), ...onDisk])]);
  if (settings.readOnly) discarded.forEach(({ queues }) => void reclaimer.reclaim(new Discarded("", queues)));
  else {
    await reclaimer.moveToTrash(discarded, DERIVED_DIRECTORIES);
    for (const topic of discarded) void reclaimer.reclaim(topic);
  }
  return nextOffsets;
}

/** An offset that was given out is never given out again, even if its record has expired or is damaged. */
export function restoreNextOffsets({ log }: Core, nextOffsets: NextOffsets): void {
  for (const { topic, queueId, nextOffset } of nextOffsets.filter((queue) => queue.nextOffset > 0)) {
    const queue = log.queueFor(topic, queueId);
    if (queue.nextOffset >= nextOffset) continue;
    if (queue.isEmpty) queue.restartAt(nextOffset);
    while (queue.nextOffset < nextOffset) {
      const { physicalOffset, sizeBytes } = queue.entries.load(queue.nextOffset - 1);
      queue.put(physicalOffset, sizeBytes, 0, queue.lastWriteMs);
    }
  }
}

/** Removes the index files that are not in use: replay makes again whatever they held. */
export async function removeUnusedIndexFiles({ index, disk }: Core): Promise<void> {
  const inUse = new Set(index.files.map(({ path }) => path));
  const unused = index
    .list()
    .map((name) => `${index.directory}/${name}`)
    .filter((path) => !inUse.has(path));
  for (const path of unused) await disk.unlink(path);
  if (unused.length > 0) await disk.syncDirectory(index.directory);
}
