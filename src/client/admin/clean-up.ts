// Purging, erasing and sweeping: what removes something without removing a route.
import { checkNoOptions, quote } from "../../api/index.js";
import { sum } from "../attempts.js";
import type { Context } from "../context.js";
import { checkRemoteOptions } from "../options.js";
import { requireComplete } from "../outcomes.js";
import type { Outcomes, RemoteEraseResult, RemotePurgeResult } from "../types.js";
import { requireJettison } from "./java-admin.js";
import { withReclaimed } from "./reclaiming.js";
import { change, checkUserTopic, prepareChange, prepareTopicChange } from "./survey.js";

export async function purgeTopic(context: Context, topic: string, given: unknown = {}): Promise<RemotePurgeResult> {
  const options = checkRemoteOptions("deleteTopic", given);
  checkUserTopic(topic);
  const survey = await prepareTopicChange(context, topic, (admin) => {
    requireJettison(admin, `purge its part of ${quote(topic)}. Delete the topic and create it again`);
    return admin.ask("DELETE_TOPICS", { ...options, topics: [topic], checkOnly: true });
  });
  const { answers, ...outcomes } = await change(survey, ({ admin }) => admin.ask("PURGE_TOPIC", { ...options, topic }));
  context.onRemoved([topic]);
  const totals = { messages: sum(answers, ({ messages }) => messages), bytes: sum(answers, ({ bytes }) => bytes) };
  return requireComplete("The purge", withReclaimed(context, { topic, ...totals, ...outcomes }, answers));
}

export async function eraseDeleted(context: Context, topic: string, options: unknown): Promise<RemoteEraseResult> {
  checkNoOptions(options);
  checkUserTopic(topic);
  const survey = await prepareChange<unknown>(context, "masters", async (admin) => {
    requireJettison(admin, `erase what it may once have held of ${quote(topic)}`);
  });
  const { answers, ...outcomes } = await change(survey, ({ admin }) => admin.ask("ERASE_DELETED", { topic }));
  const existed = answers.some((answer) => answer.existed);
  return requireComplete("The erasure", withReclaimed(context, { topic, existed, ...outcomes }, answers));
}

export async function cleanUnusedTopic(context: Context, given: unknown = {}): Promise<Outcomes & { swept: string[] }> {
  const options = checkRemoteOptions("deleteTopic", given);
  const survey = await prepareChange<unknown>(context, "all", async (admin) => {
    if (options.erase) requireJettison(admin, "erase what it sweeps. Sweep without erasing");
  });
  const { answers, ...outcomes } = await change(survey, ({ admin }) => admin.ask("CLEAN_UNUSED_TOPICS", options));
  return requireComplete("The sweep", { swept: [...new Set(answers.flatMap(({ swept }) => swept))], ...outcomes });
}
