import { quote } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { mapLimited } from "../attempts.js";
import type { Consumers } from "../consuming/consumers.js";
import type { Context } from "../context.js";
import { checkRemoteOptions } from "../options.js";
import { requireComplete } from "../outcomes.js";
import { offsetAtTime } from "../reading.js";
import { topicNotFound } from "../routes.js";
import type { RemoteResetGroupResult } from "../types.js";
import { callRoll } from "./absent-brokers.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { requireNewOptions } from "./java-admin.js";
import { change, prepareChange } from "./survey.js";
import { cannotWait } from "./waiting-removals.js";

/** A broker that has the topic and is silent or away makes it fail in part. */
export async function resetGroup(
  context: Context,
  consumers: Pick<Consumers, "move">,
  given: unknown,
): Promise<RemoteResetGroupResult> {
  const { topic, group, timeMs } = checkRemoteOptions("resetGroup", given);
  checkTopicName(topic);
  const check = async (admin: BrokerAdmin): Promise<{ queueIds: number[] | undefined }> => {
    const { info } = await admin.ask("TOPIC_INFO", { topic });
    // They would store their own offsets again.
    if (info?.consumers.some((consumer) => consumer.group === group))
      await requireNewOptions(admin, `move the running consumers of ${quote(group)}, which must stop first`);
    return { queueIds: info?.queueDetails.map(({ queueId }) => queueId) };
  };
  const roll = await callRoll(context, [topic]);
  const { answers: masters, failures: silent } = await prepareChange(context, "masters", check, roll);
  const absent = roll.absent.filter(({ topics, hiddenTopics }) => topics.length > hiddenTopics.length);
  const failures = [...silent, ...cannotWait({ ...roll, absent }, "It is away. Repeat this when it is back.")];
  const holders = masters.filter(({ queueIds }) => queueIds !== undefined);
  if (holders.length + failures.length === 0) throw topicNotFound(topic);

  const { answers, ...outcomes } = await change({ answers: holders, failures }, async ({ admin, queueIds }) => {
    const { brokerName, address } = admin.broker;
    const offsets = await mapLimited(queueIds!, async (queueId) => {
      const queue = { topic, queueId, brokerName, address };
      const offset = await offsetAtTime(context, queue, timeMs);
      await consumers.move(queue, group, offset);
      return { brokerName, queueId, offset };
    });
    return { offsets };
  });
  return requireComplete("The reset", { offsets: answers.flatMap(({ offsets }) => offsets), ...outcomes });
}
