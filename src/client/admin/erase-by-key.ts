import { quote } from "../../api/index.js";
import { sum } from "../attempts.js";
import type { Context } from "../context.js";
import { checkRemoteOptions } from "../options.js";
import { requireComplete } from "../outcomes.js";
import { topicNotFound } from "../routes.js";
import type { RemoteEraseByKeyResult } from "../types.js";
import { callRoll } from "./absent-brokers.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { requireJettison } from "./java-admin.js";
import { withReclaimed } from "./reclaiming.js";
import { change, checkUserTopic, prepareChange } from "./survey.js";
import { cannotWait, checkAbsent, nothingWaits } from "./waiting-removals.js";

export async function eraseByKey(context: Context, given: unknown): Promise<RemoteEraseByKeyResult> {
  const options = checkRemoteOptions("eraseByKey", given);
  const { topic } = options;
  checkUserTopic(topic);
  const roll = await callRoll(context, [topic]);
  checkAbsent(roll, "erase a key in");
  const check = async (admin: BrokerAdmin): Promise<{ hasTopic: boolean }> => {
    const { info } = await admin.ask("TOPIC_INFO", { topic });
    if (info) requireJettison(admin, `erase a key in its part of ${quote(topic)}`);
    if (admin.kind === "jettison") await admin.ask("DELETE_TOPICS", { topics: [topic], checkOnly: true });
    return { hasTopic: Boolean(info) };
  };
  const { answers: masters, failures: silent } = await prepareChange(context, "masters", check, roll);
  const isAway = roll.absent.some(({ topics }) => topics.length > 0);
  if (silent.length === 0 && !isAway && !masters.some(({ hasTopic }) => hasTopic)) throw topicNotFound(topic);
  const problem = "It is away, and a key is not stored to wait for it. Repeat this when it is back, or retire it.";
  const failures = [...silent, ...cannotWait(roll, problem)];

  // A consumer may have sent a retry to any broker, so those that lack the topic are searched too.
  const survey = { answers: masters.filter(({ admin }) => admin.kind === "jettison"), failures };
  const { answers, ...made } = await change(survey, ({ admin }) => admin.ask("ERASE_BY_KEY", options));
  const outcomes = nothingWaits(roll, made.outcomes);
  const total = (field: "messages" | "bytes" | "copies"): number => sum(answers, (answer) => answer[field]);
  const result = { topic, messages: total("messages"), bytes: total("bytes"), copies: total("copies"), ...outcomes };
  return requireComplete("The erasure", withReclaimed(context, result, answers));
}
