import { usesBatchQueues } from "../catalog/index.js";
import { isValidTopicName, LIGHT_QUEUE_PREFIX } from "../format/index.js";
import type { Core } from "../store/core.js";

/** True if we keep the queues of a topic that has this name. Its name is then safe in a path. */
export function isOursToIndex({ topicConfigs }: Core, topic: string): boolean {
  return (
    isValidTopicName(topic) &&
    !topic.startsWith(LIGHT_QUEUE_PREFIX) &&
    !usesBatchQueues(topicConfigs.configs.get(topic))
  );
}

export function listTopicDirectories(core: Core, parent: string): string[] {
  const entries = core.disk.list(parent) ?? [];
  return entries.flatMap(({ name, isDirectory }) => (isDirectory && isOursToIndex(core, name) ? [name] : []));
}

export function listQueueIds({ disk }: Core, topicDirectory: string): number[] {
  const entries = disk.list(topicDirectory) ?? [];
  return entries.flatMap(({ name, isDirectory }) =>
    isDirectory && /^(0|[1-9]\d{0,8})$/.test(name) ? [Number(name)] : [],
  );
}
