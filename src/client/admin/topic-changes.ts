import { type CreateTopicOptions, JettisonError, quote } from "../../api/index.js";
import { checkTopicName, isSystemTopic, MAX_QUEUES_PER_TOPIC } from "../../format/index.js";
import { sleep } from "../../os/index.js";
import { positiveInteger } from "../../remoting/index.js";
import type { Context } from "../context.js";
import { describeServer, requireComplete, summarize } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import type { OnBroker, RemoteTopicSummary, ServerOutcome } from "../types.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { javaCannot } from "./java-admin.js";
import { topicInfo } from "./listing.js";
import { change, prepareChange } from "./survey.js";

const ROUTE_POLL_MS = 20;

export async function createTopic(
  context: Context,
  name: string,
  options: CreateTopicOptions & OnBroker = {},
): Promise<RemoteTopicSummary & { created: boolean }> {
  const { brokerName } = options;
  const settings = checkSettings(name, options);
  const isMeant = (server: OnBroker): boolean => server.brokerName === (brokerName ?? server.brokerName);
  const survey = await prepareChange(context, "masters", (admin) => admin.topicInfo(name));
  const answers = survey.answers.filter(({ admin }) => isMeant(admin.broker));
  const failures = survey.failures.filter(isMeant);
  if (answers.length + failures.length === 0) {
    throw new JettisonError("INVALID_ARGUMENT", `No broker named ${quote(brokerName)} is registered.`);
  }
  const clusters = new Set(answers.map(({ admin }) => quote(admin.broker.cluster)));
  if (clusters.size > 1) {
    const message = `The name servers know the clusters ${[...clusters].join(", ")}. Say which is to have the topic.`;
    throw new JettisonError("INVALID_ARGUMENT", message);
  }
  for (const { admin, value: info } of answers) {
    checkSupported(admin, settings);
    if (!info || info.queues === (settings.queues ?? info.queues)) continue;
    const message = `${quote(name)} already has ${info.queues} queues on the ${describeServer(admin.broker)}.`;
    throw new JettisonError("TOPIC_EXISTS", `${message} Update the topic to give it more.`);
  }
  const admins = answers.map(({ admin }) => admin);
  const done = await change(admins, (admin) => admin.createTopic(name, settings));
  const summary = await settle(context, name, "Creating the topic", [...failures, ...done.outcomes]);
  return { ...summary, created: done.answers.some(({ value }) => value) };
}

export async function updateTopic(
  context: Context,
  name: string,
  changes: CreateTopicOptions,
): Promise<RemoteTopicSummary> {
  const settings = checkSettings(name, changes);
  const { answers, failures } = await prepareChange(context, "masters", (admin) => admin.topicInfo(name));
  const holders = answers.filter(({ value }) => value);
  if (holders.length + failures.length === 0) throw topicNotFound(name);
  for (const { admin, value: info } of holders) {
    checkSupported(admin, settings);
    if (info!.queues <= (settings.queues ?? Infinity)) continue;
    const message = `${quote(name)} has ${info!.queues} queues on the ${describeServer(admin.broker)}.`;
    throw new JettisonError("INVALID_ARGUMENT", `${message} The number can only grow.`);
  }
  const admins = holders.map(({ admin }) => admin);
  const { outcomes } = await change(admins, (admin) => admin.updateTopic(name, settings));
  return settle(context, name, "Changing the topic", [...failures, ...outcomes]);
}

function checkSettings(name: string, options: CreateTopicOptions): CreateTopicOptions {
  checkTopicName(name);
  if (isSystemTopic(name)) throw new JettisonError("SYSTEM_TOPIC", `${quote(name)} is reserved. Choose another name.`);
  const { queues, protected: isProtected, retentionMs } = options;
  if (queues !== undefined && positiveInteger("queues", queues) > MAX_QUEUES_PER_TOPIC) {
    throw new JettisonError("INVALID_ARGUMENT", `A topic has at most ${MAX_QUEUES_PER_TOPIC} queues, not ${queues}.`);
  }
  return { queues, protected: isProtected, retentionMs };
}

/** To lift what a Java broker never had is no error. */
function checkSupported({ kind, broker }: BrokerAdmin, settings: CreateTopicOptions): void {
  if (kind === "jettison") return;
  if (settings.protected) throw javaCannot(broker, "protect a topic");
  if (typeof settings.retentionMs === "number") throw javaCannot(broker, "keep a retention time for one topic");
}

/** Waits for the route, since a Java broker may reply before it has registered, and the next call may well be a send. */
async function settle(
  context: Context,
  name: string,
  action: string,
  outcomes: ServerOutcome[],
): Promise<RemoteTopicSummary> {
  const { routes, clock, remoting } = context;
  routes.forget(name);
  requireComplete(action, outcomes, summarize(outcomes));
  const info = await topicInfo(context, name, { onFailure: () => {} });
  if (!info) throw topicNotFound(name);
  for (const deadlineMs = clock.monotonicMs() + remoting.timeoutMs; clock.monotonicMs() < deadlineMs;) {
    const routed = (await routes.refresh(name).catch(() => undefined))?.brokers.map(({ brokerName }) => brokerName);
    if (info.brokers.every((brokerName) => routed?.includes(brokerName))) break;
    await sleep(clock, ROUTE_POLL_MS);
  }
  const summary: RemoteTopicSummary & Partial<typeof info> = info;
  delete summary.queueDetails;
  delete summary.lag;
  return summary;
}
