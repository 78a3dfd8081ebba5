// Purging, erasing and sweeping: what removes something without removing a route.
import { checkNoOptions, quote } from "../../api/index.js";
import { sum } from "../attempts.js";
import type { Context } from "../context.js";
import { checkRemoteOptions } from "../options.js";
import { requireComplete } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import type { Outcomes, RemoteEraseResult, RemotePurgeResult } from "../types.js";
import { callRoll, keyOfStore, listPendingRemovals, type Roll } from "./absent-brokers.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { requireJettison } from "./java-admin.js";
import { withReclaimed } from "./reclaiming.js";
import { change, checkUserTopic, prepareChange } from "./survey.js";
import { checkAbsent, leaveRemoval } from "./waiting-removals.js";

const adminsOf = (answers: readonly { admin: BrokerAdmin }[]): BrokerAdmin[] => answers.map(({ admin }) => admin);

export async function purgeTopic(context: Context, topic: string, given: unknown = {}): Promise<RemotePurgeResult> {
  const options = checkRemoteOptions("deleteTopic", given);
  checkUserTopic(topic);
  const check = async (admin: BrokerAdmin): Promise<{ hasTopic: boolean }> => {
    if (!(await admin.ask("TOPIC_INFO", { topic })).info) return { hasTopic: false };
    requireJettison(admin, `purge its part of ${quote(topic)}. Delete the topic and create it again`);
    await admin.ask("DELETE_TOPICS", { ...options, topics: [topic], checkOnly: true });
    return { hasTopic: true };
  };
  const roll = await callRoll(context, [topic]);
  const { absent } = roll;
  checkAbsent(roll, "purge");
  const { answers: asked, failures } = await prepareChange(context, "masters", check, roll);
  const survey = { answers: asked.filter(({ hasTopic }) => hasTopic), failures };
  const away = absent.filter(({ topics, hiddenTopics }) => topics.length > hiddenTopics.length);
  if (survey.answers.length + failures.length + away.length === 0) throw topicNotFound(topic);
  const { answers, ...made } = await change(survey, ({ admin }) => admin.ask("PURGE_TOPIC", { ...options, topic }));
  context.onRemoved([topic]);
  const brokers = { reached: adminsOf(asked), done: adminsOf(answers), absent };
  const absences = await leaveRemoval(context, { ...options, action: "purge", topics: [topic] }, brokers);
  const outcomes = absences.summarize(topic, made.outcomes);
  const totals = { messages: sum(answers, ({ messages }) => messages), bytes: sum(answers, ({ bytes }) => bytes) };
  return requireComplete("The purge", withReclaimed(context, { topic, ...totals, ...outcomes }, answers));
}

export async function eraseDeleted(context: Context, topic: string, options: unknown): Promise<RemoteEraseResult> {
  checkNoOptions(options);
  checkUserTopic(topic);
  const check = async (admin: BrokerAdmin): Promise<{ hasTopic: boolean }> => {
    requireJettison(admin, `erase what it may once have held of ${quote(topic)}`);
    if ((await admin.ask("TOPIC_INFO", { topic })).info) return { hasTopic: true };
    return { hasTopic: (await admin.ask("HISTORY", { topic })).entries.some(({ grace }) => grace) };
  };
  const roll = await callRoll(context, [topic]);
  const { absent } = roll;
  const survey = await prepareChange(context, "masters", check, roll);
  // A broker that is silent may have it. The call then fails in part, and is repeated.
  const isInUseElsewhere =
    survey.failures.length > 0 ||
    survey.answers.some(({ hasTopic }) => hasTopic) ||
    (await isKeptAway(context, roll, topic));
  const request = { topic, isInUseElsewhere };
  const { answers, ...made } = await change(survey, ({ admin }) => admin.ask("ERASE_DELETED", request));
  const brokers = { reached: adminsOf(survey.answers), done: adminsOf(answers), absent };
  const order = { action: "erase" as const, erase: true, topics: [topic], isInUseElsewhere };
  const absences = await leaveRemoval(context, order, brokers);
  const outcomes = absences.summarize(topic, made.outcomes);
  const existed = answers.some((answer) => answer.existed);
  return requireComplete("The erasure", withReclaimed(context, { topic, existed, ...outcomes }, answers));
}

/** Does an absent broker have the topic, with no deletion waiting for it? */
async function isKeptAway(context: Context, { absent }: Roll, topic: string): Promise<boolean> {
  const holders = absent.filter(({ topics }) => topics.length > 0);
  const waiting = holders.length > 0 ? await listPendingRemovals(context, { onFailure: () => {} }) : [];
  const deleting = waiting.filter((one) => one.topic === topic && one.action === "delete" && !one.problem);
  return holders.some((store) => !deleting.some((one) => keyOfStore(one) === keyOfStore(store)));
}

export async function cleanUnusedTopic(context: Context, given: unknown = {}): Promise<Outcomes & { swept: string[] }> {
  const options = checkRemoteOptions("deleteTopic", given);
  const survey = await prepareChange<unknown>(context, "all", async (admin) => {
    if (options.erase) requireJettison(admin, "erase what it sweeps. Sweep without erasing");
  });
  const { answers, ...outcomes } = await change(survey, ({ admin }) => admin.ask("CLEAN_UNUSED_TOPICS", options));
  return requireComplete("The sweep", { swept: [...new Set(answers.flatMap(({ swept }) => swept))], ...outcomes });
}
