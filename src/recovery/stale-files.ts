import { dirname } from "node:path";
import { clearStaleEntries, MAX_SEPARATE_SYNCS, RemovedTopic } from "../log/index.js";
import { forEachAtOnce, syncFile } from "../os/index.js";
import type { Parts } from "./context.js";
import { listQueueIds, listTopicDirectories } from "./queue-directories.js";
import { DERIVED_DIRECTORIES } from "./rebuild.js";

const CONCURRENT_QUEUES = 4;

/**
 * After a crash, queue files can hold entries whose records never reached the disk, and there can be whole queues that
 * the log knows nothing of. They mean nothing to us, but Java would serve them.
 */
export async function removeStaleQueueFiles(
  parts: Parts<"disk" | "paths" | "log" | "catalog" | "trash">,
): Promise<void> {
  const { disk, paths, log, trash } = parts;
  const changedDirectories = new Set<string>();
  const unknownTopics = new Set<string>();
  for (const parent of DERIVED_DIRECTORIES.map((kind) => `${paths.root}/${kind}`)) {
    for (const topic of listTopicDirectories(parts, parent)) {
      const queues = log.topicQueueTable.get(topic);
      if (queues === undefined) unknownTopics.add(topic);
      for (const queueId of queues ? listQueueIds(disk, `${parent}/${topic}`).filter((id) => !queues.has(id)) : []) {
        await disk.removeTree(`${parent}/${topic}/${queueId}`);
        changedDirectories.add(`${parent}/${topic}`);
      }
    }
  }
  const removed = Array.from(unknownTopics, (topic) => new RemovedTopic(topic));
  if (removed.length > 0) await trash.moveIn(removed, DERIVED_DIRECTORIES);
  for (const topic of removed) void trash.destroy(topic);

  const changedFiles: string[] = [];
  await forEachAtOnce(log.allQueues(), CONCURRENT_QUEUES, async (queue) => {
    const changed = await clearStaleEntries(queue);
    changedFiles.push(...changed.files);
    for (const path of changed.removed) changedDirectories.add(dirname(path));
  });

  if (changedFiles.length + changedDirectories.size > MAX_SEPARATE_SYNCS && disk.syncFileSystem) {
    return disk.syncFileSystem(paths.queues);
  }
  for (const path of changedFiles) await syncFile(disk, path);
  for (const directory of changedDirectories) await disk.syncDirectory(directory);
}
