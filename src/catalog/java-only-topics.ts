// RocketMQ keeps the queues of some topics in files that we neither read nor write.

import { JettisonError, quote } from "../api/index.js";
import { isValidTopicName, LIGHT_QUEUE_PREFIX, type TopicConfig } from "../format/index.js";
import type { TopicConfigManager } from "./tables/topic-config-manager.js";

export function usesBatchQueues(config: TopicConfig | undefined): boolean {
  return config?.attributes["queue.type"] === "BatchCQ";
}

/** Recovery leaves the queues of such a topic to Java, so a message that we took for it would not survive a crash. */
export function isJavaOnly(config: TopicConfig): boolean {
  return usesBatchQueues(config) || config.topicName.startsWith(LIGHT_QUEUE_PREFIX);
}

/** True if we keep the queues of a topic that has this name. Its name is then safe in a path. */
export function isOursToIndex({ topicConfigs }: { topicConfigs: TopicConfigManager }, topic: string): boolean {
  return (
    isValidTopicName(topic) &&
    !topic.startsWith(LIGHT_QUEUE_PREFIX) &&
    !usesBatchQueues(topicConfigs.configs.get(topic))
  );
}

export function javaOnlyRefusal(name: string): JettisonError {
  const kind = name.startsWith(LIGHT_QUEUE_PREFIX) ? `light queues (${LIGHT_QUEUE_PREFIX})` : "batch queues";
  return new JettisonError(
    "UNSUPPORTED",
    `${quote(name)} uses ${kind}, which only RocketMQ serves. Use an ordinary topic.`,
  );
}
