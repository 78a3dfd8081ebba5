// The topics that come into being without an admin's request.
import type { SubscriptionGroupConfig } from "../catalog/index.js";
import type { Context } from "../doors/remoting/context.js";
import { noSuchTopic } from "../doors/remoting/topic-lookup.js";
import { isValidTopicName, newTopicConfig, PERM_INHERIT, RETRY_PREFIX, type TopicConfig } from "../format/index.js";

/** Past this many topics, only an admin can add one. */
const MAX_AUTO_CREATED_TOPICS = 100_000;

/** Creates the topic that a producer sends to, after the pattern of `templateName`, or throws TOPIC_NOT_FOUND. */
export async function autoCreateTopic(
  context: Context,
  request: { topic: string; templateName: string | undefined; queues: number | undefined; caller: string },
): Promise<void> {
  const { access, settings, clock } = context;
  const { topic, templateName = "", caller } = request;
  const template = access.topicConfig(templateName);
  // A producer keeps a route for ever, so without this its next send would undo a deletion.
  const isBlocked = clock.nowMs() < (access.deletedAtMs(topic) ?? -Infinity) + settings.autoCreateBlockMs;
  if (
    !settings.autoCreateTopics ||
    (isBlocked && settings.autoCreateBlockMs > 0) ||
    template === undefined ||
    (template.perm & PERM_INHERIT) === 0 ||
    !isValidTopicName(topic) ||
    access.topicConfigs().length >= MAX_AUTO_CREATED_TOPICS
  ) {
    noSuchTopic(context, topic);
  }
  const queues = Math.max(1, Math.min(request.queues ?? Infinity, template.writeQueueNums));
  const { topicFilterType, perm } = template;
  await createMissing(context, [{ ...newTopicConfig(topic, queues), topicFilterType, perm: perm & ~PERM_INHERIT }]);
  context.logger.info({ topic, queues, caller }, "Created a topic for a producer");
}

/** Undefined if the group has no retries, or a name too long for the topic. */
export function retryTopicOf(group: SubscriptionGroupConfig): TopicConfig | undefined {
  const name = RETRY_PREFIX + group.groupName;
  return group.retryQueueNums > 0 && isValidTopicName(name) ? newTopicConfig(name, group.retryQueueNums) : undefined;
}

/** Resolves when the topics exist and are routed. */
export async function createMissing({ access, registrar }: Context, configs: readonly TopicConfig[]): Promise<void> {
  const missing = configs.filter((config) => access.topicConfig(config.topicName) === undefined);
  if (missing.length === 0) return;
  await access.putTopicConfigs(missing, { ifAbsent: true });
  await registrar.caughtUp();
}
