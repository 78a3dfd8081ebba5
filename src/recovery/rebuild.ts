import { EXT_DIRECTORY, QUEUE_DIRECTORY } from "../format/index.js";
import type { CommitLog, ConsumeQueue } from "../log/index.js";
import { writeDurably } from "../os/index.js";
import type { Parts } from "./context.js";
import { listTopicDirectories } from "./queue-directories.js";

/** The directories whose content the log can give again. */
export const DERIVED_DIRECTORIES = [QUEUE_DIRECTORY, EXT_DIRECTORY];

/** Half-built files look whole, so this stays until the checkpoint that follows a rebuild. */
export async function markRebuilding({ disk, paths }: Parts<"disk" | "paths">): Promise<void> {
  await writeDurably(disk, paths.rebuilding, Buffer.alloc(0));
  await disk.syncDirectory(paths.own);
}

/** Empties the queue table and moves all queue files aside. Returns the queues whose next offsets still hold. */
export async function discardQueues(
  parts: Parts<"disk" | "paths" | "readOnly" | "log" | "catalog" | "trash">,
): Promise<ConsumeQueue[]> {
  const { paths, log, trash } = parts;
  const discarded = log.allQueues().filter((queue) => queue.lastRecordOffset < log.endOffset);
  const onDisk = DERIVED_DIRECTORIES.flatMap((kind) => listTopicDirectories(parts, `${paths.root}/${kind}`));
  const names = [...new Set([...log.topicQueueTable.keys(), ...onDisk])];
  const removed = names.map((name) => log.removeQueueFromTopicQueueTable(name));
  if (!parts.readOnly) await trash.moveIn(removed, DERIVED_DIRECTORIES);
  for (const topic of removed) void trash.destroy(topic);
  return discarded;
}

/** An offset that was given out is never given out again, even if its record has expired or is damaged. */
export function restoreNextOffsets(log: CommitLog, discarded: readonly ConsumeQueue[]): void {
  for (const { topic, queueId, nextOffset } of discarded.filter((queue) => queue.nextOffset > 0)) {
    const queue = log.queueFor(topic, queueId);
    if (queue.nextOffset >= nextOffset) continue;
    if (queue.isEmpty) queue.restartAt(nextOffset);
    while (queue.nextOffset < nextOffset) {
      const { physicalOffset, sizeBytes } = queue.entries.load(queue.nextOffset - 1);
      queue.put(physicalOffset, sizeBytes, 0, queue.lastWriteMs);
    }
  }
}
