// The topics that come into being without an admin's request.
import { JettisonError, quote } from "../api/index.js";
import { checkTopicName, isValidTopicName, newTopicConfig, PERM_INHERIT, type TopicConfig } from "../format/index.js";
import type { BrokerParts } from "./broker-parts.js";

/** Past this many topics, only an admin can add one. */
const MAX_AUTO_CREATED_TOPICS = 100_000;

/** Creates the topic that a producer sends to, after the pattern of `templateName`, or throws TOPIC_NOT_FOUND. */
export async function autoCreateTopic(
  parts: Pick<BrokerParts, "catalog" | "topicAdmin" | "registrar" | "settings" | "clock" | "logger">,
  request: { topic: string; templateName: string | undefined; queues: number | undefined; caller: string },
): Promise<void> {
  const { catalog, settings, clock } = parts;
  const { topic, templateName = "", caller } = request;
  const template = catalog.topicConfig(templateName);
  // A producer keeps a route for ever, so without this its next send would undo a deletion.
  const isBlocked = clock.nowMs() < (catalog.deletedAtMs(topic) ?? -Infinity) + settings.autoCreateBlockMs;
  if (
    !settings.autoCreateTopics ||
    catalog.ledger.hidden.has(topic) ||
    (isBlocked && settings.autoCreateBlockMs > 0) ||
    template === undefined ||
    (template.perm & PERM_INHERIT) === 0 ||
    !isValidTopicName(topic) ||
    catalog.topicConfigs.configs.size >= MAX_AUTO_CREATED_TOPICS
  ) {
    noSuchTopic(parts, topic);
  }
  const queues = Math.max(1, Math.min(request.queues ?? Infinity, template.writeQueueNums));
  const { topicFilterType, perm } = template;
  await createMissing(parts, [{ ...newTopicConfig(topic, queues), topicFilterType, perm: perm & ~PERM_INHERIT }]);
  parts.logger.info({ topic, queues, caller }, "Created a topic for a producer");
}

export function noSuchTopic({ catalog, settings }: Pick<BrokerParts, "catalog" | "settings">, name: string): never {
  checkTopicName(name);
  if (catalog.ledger.hidden.has(name)) {
    const remedy = 'Until its grace time is over, "jettison topic restore" brings it back.';
    throw new JettisonError("TOPIC_NOT_FOUND", `${quote(name)} was deleted on ${settings.brokerName}. ${remedy}`);
  }
  const deletedAtMs = catalog.deletedAtMs(name);
  const fate = deletedAtMs === undefined ? "" : ` It was deleted at ${new Date(deletedAtMs).toISOString()}.`;
  throw new JettisonError(
    "TOPIC_NOT_FOUND",
    `${settings.brokerName} has no topic ${quote(name)}.${fate} Create it with "jettison topic create" or "mqadmin updateTopic".`,
  );
}

/** Resolves when the topics exist and are routed. One that is in its grace time stays hidden. */
export async function createMissing(
  { catalog, topicAdmin, registrar }: Pick<BrokerParts, "catalog" | "topicAdmin" | "registrar">,
  configs: readonly TopicConfig[],
): Promise<void> {
  const missing = configs.filter(
    ({ topicName }) => !catalog.topicConfig(topicName) && !catalog.ledger.hidden.has(topicName),
  );
  if (missing.length === 0) return;
  await topicAdmin.put(missing, { ifAbsent: true });
  await registrar.caughtUp();
}
