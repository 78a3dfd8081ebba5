import { checkArray, quote } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { MASTER_ID, RequestCode } from "../../remoting/index.js";
import { type Attempt, attemptEach, mapLimited, sum, sumIfKnown, valuesOf } from "../attempts.js";
import type { Context } from "../context.js";
import { checkRemoteOptions } from "../options.js";
import { outcome, summarize } from "../outcomes.js";
import type { RemoteDeleteResult, ServerAddress, ServerOutcome } from "../types.js";
import type { BrokerAdmin } from "./broker-admin.js";
import { requireJettison, requireNewOptions } from "./java-admin.js";
import { withReclaimed } from "./reclaiming.js";
import { prepareChange } from "./survey.js";

/**
 * Asks every broker, not just those in the route: a route can be missing while the topic is not. Brokers come before
 * name servers, or their next registration would bring the route back. The caller judges the outcomes.
 */
export async function deleteTopics(
  context: Context,
  names: readonly string[],
  given: unknown = {},
): Promise<RemoteDeleteResult[]> {
  const options = checkRemoteOptions("deleteTopics", given);
  checkArray(names, "The names");
  const topics = [...new Set(names)];
  for (const topic of topics) checkTopicName(topic);
  if (topics.length === 0) return [];

  const check = { ...options, topics, checkOnly: true };
  const { answers, failures } = await prepareChange(context, "all", async (admin) => {
    if (options.graceMs && admin.kind === "jettison") await requireNewOptions(admin, "give a topic a grace time");
    return admin.ask("DELETE_TOPICS", check);
  });
  const admins = answers.map(({ admin }) => admin);
  if (options.erase) await checkErasable(admins, topics);
  // Looked up first, since a Jettison broker takes the route with it.
  const { nameServers } = context;
  const routed = await attemptEach(nameServers.servers, ({ address }) => nameServers.topicsAt(address));
  const onBrokers = await attemptEach(admins, async (admin) => {
    return (await admin.ask("DELETE_TOPICS", { ...options, topics })).results.map((result) => ({ ...result, admin }));
  });
  const onNameServers = await Promise.all(routed.map((before) => deleteRoutes(context, before, topics)));
  context.onRemoved(topics);

  const results = topics.map((topic, index) => {
    context.routes.forget(topic);
    const outcomes = [
      ...onBrokers.map((attempt) => outcome(attempt.subject.broker, attempt.ok ? attempt.value[index]! : attempt)),
      ...failures,
      ...onNameServers.map((byTopic) => byTopic[index]!),
    ];
    const parts = valuesOf(onBrokers)
      .map((byTopic) => byTopic[index]!)
      .filter(({ admin }) => admin.broker.brokerId === MASTER_ID);
    const [grace] = parts.flatMap((part) => part.grace ?? []).sort((left, right) => left.leftMs - right.leftMs);
    const result = {
      topic,
      existed: outcomes.some(({ status }) => status === "done"),
      queues: sum(parts, ({ queues }) => queues),
      messages: sum(parts, ({ messages }) => messages),
      bytes: sumIfKnown(parts, ({ bytes }) => bytes),
      swept: [...new Set(parts.flatMap(({ swept }) => swept))],
      ...(grace && { grace }),
      ...summarize(outcomes),
    };
    return [topic, withReclaimed(context, result, parts)] as const;
  });
  const byTopic = new Map(results);
  return names.map((name) => byTopic.get(name)!);
}

/** A topic that no broker holds may have been deleted from a Java broker, whose log then still has its bytes. */
async function checkErasable(admins: readonly BrokerAdmin[], topics: readonly string[]): Promise<void> {
  const java = admins.find(({ kind }) => kind === "rocketmq");
  if (!java) return;
  const ours = admins.filter(({ kind }) => kind === "jettison");
  const lists = await mapLimited(ours, (admin) => admin.ask("LIST_TOPICS", {}));
  const held = new Set(lists.flatMap((list) => list.topics.map(({ name }) => name)));
  const unknown = topics.find((topic) => !held.has(topic));
  if (unknown) requireJettison(java, `erase what it may once have held of ${quote(unknown)}`);
}

/** One outcome for each topic. The route goes even if a broker failed: one that has the topic registers it again. */
async function deleteRoutes(
  context: Context,
  before: Attempt<ServerAddress, string[]>,
  topics: string[],
): Promise<ServerOutcome[]> {
  const { nameServers, remoting } = context;
  const server = before.subject;
  try {
    if (!before.ok) throw before.error;
    const routed = new Set(before.value);
    return await mapLimited(topics, async (topic) => {
      const fields = { topic, clusterName: nameServers.cluster };
      await remoting.call(server.address, { code: RequestCode.DELETE_TOPIC_IN_NAMESRV, fields });
      return outcome(server, { existed: routed.has(topic) });
    });
  } catch (error) {
    return topics.map(() => outcome(server, { error }));
  }
}
