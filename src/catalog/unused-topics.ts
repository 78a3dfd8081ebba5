import type { CommitLog } from "../log/index.js";
import type { Catalog } from "./catalog.js";

/**
 * The topics that have queues, or are among `others`, and have no TopicConfig. A system topic is never unused:
 * SCHEDULE_TOPIC may have no config, and holds the delayed messages of all topics.
 */
export function findUnusedTopics(
  { topics, topicConfigs }: Pick<Catalog, "topics" | "topicConfigs">,
  log: Pick<CommitLog, "topicQueueTable">,
  others: Iterable<string> = [],
): string[] {
  const unused = new Set<string>();
  for (const names of [log.topicQueueTable.keys(), others]) {
    for (const name of names) if (!topicConfigs.configs.has(name) && !topics.isSystem(name)) unused.add(name);
  }
  return [...unused];
}
