import { checkNoOptions, type CreateTopicOptions, JettisonError, quote } from "../../api/index.js";
import { sleep } from "../../os/index.js";
import type { Context } from "../context.js";
import { checkRemoteOptions, type OnBroker } from "../options.js";
import { describeServer, requireComplete } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import type { Outcomes, RemoteTopicSummary, RemovalOutcomes } from "../types.js";
import { callRoll } from "./absent-brokers.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { requireJettison, requireNewOptions } from "./java-admin.js";
import { mergeTopic, topicInfo } from "./listing.js";
import { change, checkUserTopic, prepareChange, prepareTopicChange } from "./survey.js";
import { leaveRemoval } from "./waiting-removals.js";

const ROUTE_POLL_MS = 20;

export async function createTopic(
  context: Context,
  name: string,
  options: unknown = {},
): Promise<RemoteTopicSummary & { created: boolean }> {
  const { brokerName, ...settings } = checkRemoteOptions("createTopic", options);
  checkUserTopic(name);
  const isMeant = (server: OnBroker): boolean => server.brokerName === (brokerName ?? server.brokerName);
  const survey = await prepareChange(context, "masters", (admin) => admin.ask("TOPIC_INFO", { topic: name }));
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
  for (const { admin, info } of answers) {
    await checkSupported(admin, settings);
    if (!info || info.queues === (settings.queues ?? info.queues)) continue;
    const message = `${quote(name)} already has ${info.queues} queues on the ${describeServer(admin.broker)}.`;
    throw new JettisonError("TOPIC_EXISTS", `${message} Update the topic to give it more.`);
  }
  const request = { ...settings, topic: name };
  const made = await change({ answers, failures }, ({ admin }) => admin.ask("CREATE_TOPIC", request));
  const summary = await settle(context, name, "Creating the topic", made);
  return { ...summary, created: made.answers.some(({ created }) => created) };
}

export async function updateTopic(context: Context, name: string, given: unknown): Promise<RemoteTopicSummary> {
  const changes = checkRemoteOptions("updateTopic", given);
  checkUserTopic(name);
  const survey = await prepareTopicChange(context, name, async (admin, { queues }) => {
    await checkSupported(admin, changes);
    if (queues <= (changes.queues ?? Infinity)) return;
    const message = `${quote(name)} has ${queues} queues on the ${describeServer(admin.broker)}.`;
    throw new JettisonError("INVALID_ARGUMENT", `${message} The number can only grow.`);
  });
  const made = await change(survey, ({ admin }) => admin.ask("UPDATE_TOPIC", { ...changes, topic: name }));
  return settle(context, name, "Changing the topic", made);
}

/** Java's brokers hide nothing, so they have nothing to restore. */
export async function restoreTopic(
  context: Context,
  name: string,
  options: unknown,
): Promise<RemoteTopicSummary & RemovalOutcomes & { restored: boolean }> {
  checkNoOptions(options);
  checkUserTopic(name);
  const roll = await callRoll(context, [name]);
  const check = async (admin: BrokerAdmin): Promise<{ isHidden: boolean }> => {
    const entries = admin.kind === "jettison" ? (await admin.ask("HISTORY", { topic: name })).entries : [];
    return { isHidden: entries.some(({ grace }) => grace !== undefined) };
  };
  const { answers, failures } = await prepareChange(context, "masters", check, roll);
  const hiding = { answers: answers.filter(({ isHidden }) => isHidden), failures };
  const made = await change(hiding, ({ admin }) => admin.ask("RESTORE_TOPIC", { topic: name }));

  const reached = answers.map(({ admin }) => admin);
  const done = [...answers.filter(({ isHidden }) => !isHidden), ...made.answers].map(({ admin }) => admin);
  const brokers = { reached, done, absent: roll.absent };
  const absences = await leaveRemoval(context, { action: "restore", topics: [name] }, brokers);
  // The deletion may still wait at a name server that is silent, and would hide the topic again.
  const outcomes = absences.summarize(name, [...made.outcomes, ...absences.failures]);
  const isAway = outcomes.pending.length > 0;
  const summary = await settle(context, name, "Restoring the topic", outcomes, { mayBeAway: isAway });
  return { ...summary, ...outcomes, restored: made.answers.some(({ restored }) => restored) };
}

/** To lift what a Java broker never had is no error. */
async function checkSupported(admin: BrokerAdmin, settings: CreateTopicOptions): Promise<void> {
  if (settings.protected) requireJettison(admin, "protect a topic");
  if (typeof settings.retentionMs === "number") requireJettison(admin, "keep a retention time for one topic");
  if (typeof settings.idleMs === "number") await requireNewOptions(admin, "delete a topic when it is idle");
}

/** Waits for the route, since a Java broker may reply before it has registered, and the next call may well be a send. */
async function settle(
  context: Context,
  name: string,
  action: string,
  made: Outcomes,
  { mayBeAway = false } = {},
): Promise<RemoteTopicSummary> {
  const { routes, clock, remoting } = context;
  routes.forget(name);
  requireComplete(action, { complete: made.complete, outcomes: made.outcomes });
  const info = await topicInfo(context, name, { onFailure: () => {} });
  if (!info && mayBeAway) return mergeTopic(name, []);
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
