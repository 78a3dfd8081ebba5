import { isDeepStrictEqual } from "node:util";
import type { Catalog, TopicAdmin } from "../catalog/index.js";
import {
  isValidTopicName,
  newTopicConfig,
  PERM_INHERIT,
  PERM_READ,
  PERM_WRITE,
  SCHEDULE_TOPIC,
  type TopicConfig,
} from "../format/index.js";
import type { Settings } from "./settings.js";

/** A producer that finds no route for its topic borrows this one's. */
export const AUTO_CREATE_TOPIC = "TBW102";
export const TRACE_TOPIC = "RMQ_SYS_TRACE_TOPIC";
/** A client that answers a request looks up the route of the topic named after the cluster and this. */
export const REPLY_TOPIC_SUFFIX = "_REPLY_TOPIC";
/** Clients trace only messages that name a region. This is RocketMQ's default. */
export const REGION = "DefaultRegion";

/**
 * Gives the store the topics that clients and `mqadmin` expect of a broker. There are always two or more,
 * because RocketMQ 5's name server refuses a first registration of exactly one.
 */
export async function addBuiltInTopics(
  catalog: Catalog,
  topicAdmin: TopicAdmin,
  settings: Settings,
  delayLevels: number,
): Promise<void> {
  // `mqadmin` finds a cluster's or a broker's address through the route of the topic with its name.
  const { clusterName, brokerName } = settings;
  const namesakes = [...new Set([clusterName, brokerName, clusterName + REPLY_TOPIC_SUFFIX])].filter(isValidTopicName);
  catalog.topics.addSystemTopics(namesakes);

  const missing = [
    newTopicConfig(SCHEDULE_TOPIC, delayLevels),
    ...[...namesakes, "SELF_TEST_TOPIC", ...(settings.traceTopic ? [TRACE_TOPIC] : [])].map((name) =>
      newTopicConfig(name, 1),
    ),
  ].filter((config) => catalog.topicConfig(config.topicName) === undefined);

  const template: TopicConfig = {
    ...newTopicConfig(AUTO_CREATE_TOPIC, settings.autoCreateQueues),
    perm: PERM_READ | PERM_WRITE | PERM_INHERIT,
  };
  if (settings.autoCreateTopics && !isDeepStrictEqual(catalog.topicConfig(AUTO_CREATE_TOPIC), template)) {
    missing.push(template);
  }
  if (missing.length > 0) await topicAdmin.put(missing);
}
