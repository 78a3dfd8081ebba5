import { checkGroupDeletion, type DeleteGroupResult, groupInUse, JettisonError, quote } from "../../api/index.js";
import { groupTopicNames } from "../../format/index.js";
import { RequestCode } from "../../remoting/index.js";
import type { Context } from "../context.js";
import { isUnfinished, requireComplete } from "../outcomes.js";
import type { Outcomes, RemoteDeleteResult } from "../types.js";
import { listAbsentBrokers } from "./absent-brokers.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { deleteTopics } from "./delete-topics.js";
import { change, prepareChange } from "./survey.js";

/** As in the store, the topics go first, and a refusal of one leaves everything as it was. */
export async function deleteGroup(
  context: Context,
  name: string,
  options: unknown,
  hasOwnLoop: boolean,
): Promise<Outcomes & DeleteGroupResult<RemoteDeleteResult>> {
  const topicOptions = checkGroupDeletion(name, options);
  const survey = await prepareChange(context, "all", async (admin) => {
    const { groups, inUse } = await admin.ask("LIST_GROUPS", {});
    const group = groups.find((candidate) => candidate.name === name);
    const members = group?.consumers.map(({ clientId }) => quote(clientId)).join(", ");
    if (members)
      throw new JettisonError("GROUP_BUSY", `The group ${quote(name)} has the members ${members}. Stop them first.`);
    // A Java broker knows a group's members, but not the loops that read named queues.
    if (hasOwnLoop || inUse?.includes(name)) throw groupInUse(name);
    return { existed: group !== undefined, known: topicOptions ? await topicNamesOn(admin) : [] };
  });
  const away = topicOptions ? await listAbsentBrokers(context, { onFailure: () => {} }) : [];
  const known = [...survey.answers.flatMap((answer) => answer.known), ...away.flatMap((broker) => broker.topics)];
  const topics = topicOptions && (await deleteTopics(context, groupTopicNames(name, known), topicOptions));

  // RocketMQ 4 and 5 have different names for the flag.
  const fields = { groupName: name, cleanOffset: true, removeOffset: true };
  const { complete, outcomes } = await change(survey, async ({ admin, existed }) => {
    if (existed)
      await context.remoting.call(admin.broker.address, { code: RequestCode.DELETE_SUBSCRIPTIONGROUP, fields });
    return { existed };
  });
  const existed = survey.answers.some((answer) => answer.existed);
  if (topics === undefined) return requireComplete("Deleting the group", { existed, complete, outcomes });
  const failures = topics.flatMap((topic) => topic.outcomes.filter(isUnfinished));
  const all = [...new Map([...outcomes, ...failures].map((outcome) => [outcome.address, outcome])).values()];
  const isComplete = complete && topics.every((topic) => topic.complete);
  return requireComplete("Deleting the group", { existed, topics, complete: isComplete, outcomes: all });
}

/** With those that are in their grace time. */
async function topicNamesOn(admin: BrokerAdmin): Promise<string[]> {
  const { topics } = await admin.ask("LIST_TOPICS", {});
  const entries = admin.kind === "jettison" ? (await admin.ask("HISTORY", {})).entries : [];
  return [...topics.map(({ name }) => name), ...entries.flatMap(({ topic, grace }) => (grace ? [topic] : []))];
}
