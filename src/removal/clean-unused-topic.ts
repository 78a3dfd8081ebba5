import { Discarded } from "../log/index.js";
import type { Core } from "../store/core.js";

/** The topics that have queues and no TopicConfig. A system topic, such as SCHEDULE_TOPIC, is never unused. */
export function findUnusedTopics({ log, topicConfigs, topics }: Core): string[] {
  const unused: string[] = [];
  for (const name of log.topicQueueTable.keys()) {
    if (!topicConfigs.configs.has(name) && !topics.isSystem(name)) unused.push(name);
  }
  return unused;
}

/**
 * Takes the queues of these topics, which are fenced and have no TopicConfig any more, out of the CommitLog's
 * topic-queue table. Their files are the reclaimer's to destroy.
 */
export function cleanUnusedTopic({ log }: Core, names: readonly string[]): Discarded[] {
  return names.map((name) => {
    const queues = log.queuesOf(name);
    for (const queue of queues) queue.isDetached = true;
    log.removeQueueFromTopicQueueTable(name);
    return new Discarded(name, queues);
  });
}

export function sizeOfTopic(core: Core, name: string): { queues: number; messages: number; bytes: number } {
  const floor = core.floorOf(name);
  const size = { queues: 0, messages: 0, bytes: 0 };
  for (const queue of core.log.topicQueueTable.get(name)?.values() ?? []) {
    const messages = queue.nextOffset - queue.offsetFrom(floor);
    size.queues += 1;
    size.messages += messages;
    if (messages > 0) size.bytes += queue.bytes;
  }
  return size;
}
