// Purging, erasing and sweeping: what removes messages without removing a route.
import { type DeleteOptions, quote } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { sum } from "../attempts.js";
import type { Context } from "../context.js";
import { checkRemoteOptions } from "../options.js";
import { requireComplete } from "../outcomes.js";
import type { Outcomes, RemoteEraseResult, RemotePurgeResult } from "../types.js";
import { requireJettison } from "./java-admin.js";
import { withReclaimed } from "./reclaiming.js";
import { change, prepareChange, prepareTopicChange } from "./survey.js";

/** The caller judges the outcomes. */
export async function purgeTopic(
  context: Context,
  topic: string,
  given: DeleteOptions = {},
): Promise<RemotePurgeResult> {
  const options = checkRemoteOptions("deleteTopic", given);
  checkTopicName(topic);
  const survey = await prepareTopicChange(context, topic, (admin) => {
    requireJettison(admin, `purge its part of ${quote(topic)}. Delete the topic and create it again`);
    return admin.checkDeletion([topic], options);
  });
  const { answers, ...outcomes } = await change(survey, (admin) =>
    admin.extension("PURGE_TOPIC", { ...options, topic }),
  );
  const messages = sum(answers, ({ value }) => value.messages);
  const bytes = sum(answers, ({ value }) => value.bytes);
  return withReclaimed(context, { topic, messages, bytes, ...outcomes }, answers);
}

export async function eraseDeleted(context: Context, topic: string): Promise<RemoteEraseResult> {
  checkTopicName(topic);
  const survey = await prepareChange(context, "masters", async (admin) => {
    requireJettison(admin, `erase what it may once have held of ${quote(topic)}`);
  });
  const { answers, ...outcomes } = await change(
    survey,
    (admin) => admin.extension("ERASE_DELETED", { topic }),
    ({ existed }) => (existed ? "done" : "absent"),
  );
  const existed = answers.some(({ value }) => value.existed);
  return requireComplete("The erasure", withReclaimed(context, { topic, existed, ...outcomes }, answers));
}

export async function cleanUnusedTopic(
  context: Context,
  given: DeleteOptions = {},
): Promise<Outcomes & { swept: string[] }> {
  const options = checkRemoteOptions("deleteTopic", given);
  const survey = await prepareChange(context, "all", async (admin) => {
    if (options.erase) requireJettison(admin, "erase what it sweeps. Sweep without erasing");
  });
  const { answers, ...outcomes } = await change(survey, (admin) => admin.cleanUnusedTopics(options));
  return requireComplete("The sweep", { swept: [...new Set(answers.flatMap(({ value }) => value))], ...outcomes });
}
