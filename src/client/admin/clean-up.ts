// Purging, erasing and sweeping: what removes messages without removing a route.
import { quote } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { sum } from "../attempts.js";
import type { Context } from "../context.js";
import { requireComplete, summarize } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import type { Outcomes, RemoteDeleteOptions, RemoteEraseResult, RemotePurgeResult } from "../types.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { eraseOption } from "./delete-topics.js";
import { javaCannot } from "./java-admin.js";
import { type Ticket, withReclaimed } from "./reclaiming.js";
import { type Answer, change, prepareChange } from "./survey.js";

export async function purgeTopic(
  context: Context,
  topic: string,
  options: RemoteDeleteOptions = {},
): Promise<RemotePurgeResult> {
  checkTopicName(topic);
  const erase = eraseOption(options);
  const survey = await prepareChange(context, "masters", async (admin) => {
    if (!(await admin.topicInfo(topic))) return false;
    requireJettison(admin, `purge its part of ${quote(topic)}. Delete the topic and create it again`);
    await admin.checkDeletion([topic], erase);
    return true;
  });
  const holders = survey.answers.filter(({ value }) => value).map(({ admin }) => admin);
  if (holders.length + survey.failures.length === 0) throw topicNotFound(topic);

  const { answers, outcomes } = await change(holders, (admin) => admin.extension("PURGE_TOPIC", { topic, erase }));
  const result = {
    topic,
    messages: sum(answers, ({ value }) => value.messages),
    bytes: sum(answers, ({ value }) => value.bytes),
    ...summarize([...outcomes, ...survey.failures]),
  };
  return requireComplete("The purge", result.outcomes, withReclaimed(context, result, ticketsOf(answers)));
}

export async function eraseDeleted(context: Context, topic: string): Promise<RemoteEraseResult> {
  checkTopicName(topic);
  const survey = await prepareChange(context, "masters", async (admin) => {
    requireJettison(admin, `erase what it may once have held of ${quote(topic)}`);
  });
  const { answers, outcomes } = await change(
    survey.answers.map(({ admin }) => admin),
    (admin) => admin.extension("ERASE_DELETED", { topic }),
    ({ existed }) => (existed ? "done" : "absent"),
  );
  const existed = answers.some(({ value }) => value.existed);
  const result = { topic, existed, ...summarize([...outcomes, ...survey.failures]) };
  return requireComplete("The erasure", result.outcomes, withReclaimed(context, result, ticketsOf(answers)));
}

export async function cleanUnusedTopic(
  context: Context,
  options: RemoteDeleteOptions = {},
): Promise<Outcomes & { swept: string[] }> {
  const erase = eraseOption(options);
  const survey = await prepareChange(context, "all", async (admin) => {
    if (erase) requireJettison(admin, "erase what it sweeps. Sweep without erasing");
  });
  const { answers, outcomes } = await change(
    survey.answers.map(({ admin }) => admin),
    (admin) => admin.cleanUnusedTopics(erase),
  );
  const swept = [...new Set(answers.flatMap(({ value }) => value))];
  const result = { swept, ...summarize([...outcomes, ...survey.failures]) };
  return requireComplete("The sweep", result.outcomes, result);
}

function requireJettison({ kind, broker }: BrokerAdmin, what: string): void {
  if (kind !== "jettison") throw javaCannot(broker, what);
}

function ticketsOf(answers: readonly Answer<{ ticket: string }>[]): Ticket[] {
  return answers.map(({ admin, value }) => ({ admin, ticket: value.ticket }));
}
