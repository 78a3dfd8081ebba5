import { dirname } from "node:path";
import { clearStaleEntries, Discarded, MAX_SEPARATE_SYNCS } from "../log/index.js";
import { allFinished, syncFile } from "../os/index.js";
import type { Core } from "../store/core.js";
import { listQueueIds, listTopicDirectories } from "./queue-directories.js";
import { DERIVED_DIRECTORIES } from "./rebuild.js";

const CONCURRENT_QUEUES = 4;

/**
 * After a crash, queue files can hold entries whose records never reached the disk, and there can be whole queues that
 * the log knows nothing of. They mean nothing to us, but Java would serve them.
 */
export async function removeStaleQueueFiles(core: Core): Promise<void> {
  const { log, disk, settings, reclaimer, paths } = core;
  const changedDirectories = new Set<string>();
  const unknownTopics = new Set<string>();
  for (const parent of DERIVED_DIRECTORIES.map((kind) => `${settings.root}/${kind}`)) {
    for (const topic of listTopicDirectories(core, parent)) {
      const queues = log.topicQueueTable.get(topic);
      if (queues === undefined) unknownTopics.add(topic);
      for (const queueId of queues ? listQueueIds(core, `${parent}/${topic}`).filter((id) => !queues.has(id)) : []) {
        await disk.removeTree(`${parent}/${topic}/${queueId}`);
        changedDirectories.add(`${parent}/${topic}`);
      }
    }
  }
  const discarded = Array.from(unknownTopics, (topic) => new Discarded(topic, []));
  if (discarded.length > 0) await reclaimer.moveToTrash(discarded, DERIVED_DIRECTORIES);
  for (const topic of discarded) void reclaimer.reclaim(topic);

  const changedFiles: string[] = [];
  const queues = [...log.allQueues()].values();
  const worker = async (): Promise<void> => {
    for (const queue of queues) {
      const changed = await clearStaleEntries(queue);
      changedFiles.push(...changed.files);
      for (const path of changed.removed) changedDirectories.add(dirname(path));
    }
  };
  await allFinished(Array.from({ length: CONCURRENT_QUEUES }, worker));

  if (changedFiles.length + changedDirectories.size > MAX_SEPARATE_SYNCS && disk.syncFileSystem) {
    return disk.syncFileSystem(paths.queues);
  }
  for (const path of changedFiles) await syncFile(disk, path);
  for (const directory of changedDirectories) await disk.syncDirectory(directory);
}
