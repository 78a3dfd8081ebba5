import { checkArray, quote } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { unwatched } from "../../os/index.js";
import { type ExtensionRequest, MASTER_ID, RequestCode, type StoreList } from "../../remoting/index.js";
import { type Attempt, attemptEach, mapLimited, sum, sumIfKnown, valuesOf } from "../attempts.js";
import type { Context } from "../context.js";
import { type Broker, isNetworkError } from "../name-servers.js";
import { checkRemoteOptions } from "../options.js";
import { describeServer, outcome } from "../outcomes.js";
import type { RemoteDeleteResult, ServerAddress, ServerOutcome } from "../types.js";
import { callRoll, type Roll } from "./absent-brokers.js";
import type { BrokerAdmin, Reply } from "./broker-admin.js";
import { requireJettison, requireNewOptions } from "./java-admin.js";
import { withReclaimed } from "./reclaiming.js";
import { askingJettison, prepareChange, type Survey } from "./survey.js";
import { checkAbsent, leaveRemoval, nothingWaits } from "./waiting-removals.js";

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

  const { nameServers } = context;
  const roll = await callRoll(context, topics);
  checkAbsent(roll, "delete");
  const request = { ...options, topics };
  const { answers, failures, deleting } = await checkBrokers(context, roll, request);
  const admins = answers.map(({ admin }) => admin);
  if (options.erase) await checkErasable(admins, topics);
  // Looked up first, since a Jettison broker takes the route with it.
  const routed = await attemptEach(roll.memories, async (memory) => {
    if (memory.ok) return memory.value.routed;
    if (isNetworkError(memory.error)) throw memory.error;
    return nameServers.topicsAt(memory.subject.address);
  });

  const onBrokers = await attemptEach(admins, async (admin) => {
    const { results, areRoutesGone } = await (deleting ?? admin.ask("DELETE_TOPICS", request));
    return results.map((result) => ({ ...result, admin, isRouteGone: areRoutesGone === true && result.existed }));
  });

  const isFinished =
    deleting !== undefined &&
    onBrokers.some((attempt) => attempt.ok && attempt.value.every(({ isRouteGone }) => isRouteGone)) &&
    valuesOf(roll.memories).every(
      ({ hasLeftovers, stores }) => !hasLeftovers && stores[0]!.storeId === admins[0]!.storeId,
    );
  const done = onBrokers.filter(({ ok }) => ok).map(({ subject }) => subject);
  const order = {
    ...request,
    action: options.graceMs ? "hide" : "delete",
    graceMs: options.graceMs || undefined,
  } as const;
  const [absences, ...onNameServers] = await Promise.all([
    isFinished ? undefined : leaveRemoval(context, order, { reached: admins, done, absent: roll.absent }),
    ...routed.map((before) => deleteRoutes(context, before, topics, { isFinished })),
  ]);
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
    const summary = absences?.summarize(topic, outcomes) ?? nothingWaits(roll, outcomes);
    if (options.graceMs && options.erase) summary.warnings.push(...copiesStay(topic, parts, roll));
    const result = {
      topic,
      existed: outcomes.some(({ status }) => status === "done") || absences?.held(topic) === true,
      queues: sum(parts, ({ queues }) => queues),
      messages: sum(parts, ({ messages }) => messages),
      bytes: sumIfKnown(parts, ({ bytes }) => bytes),
      swept: [...new Set(parts.flatMap(({ swept }) => swept))],
      ...(grace && { grace }),
      ...summary,
    };
    return [topic, withReclaimed(context, result, parts)] as const;
  });
  const byTopic = new Map(results);
  return names.map((name) => byTopic.get(name)!);
}

/** A broker that lacks the topic has no grace time at whose end it could erase, and a restore needs what it has. */
function copiesStay(topic: string, parts: readonly { admin: BrokerAdmin; existed: boolean }[], roll: Roll): string[] {
  const lacking = [
    ...parts.filter(({ existed }) => !existed).map(({ admin }) => admin.broker),
    ...roll.absent.filter(({ topics, traces }) => traces.includes(topic) && !topics.includes(topic)),
  ];
  return lacking.map(({ brokerName, address }) => {
    const broker = describeServer({ role: "broker", brokerName, address });
    const problem = `lacks ${quote(topic)}, so with a grace time it keeps any retries and dead letters of it`;
    return `The ${broker} ${problem}. Erase the topic again once it is gone.`;
  });
}

/**
 * Lets each broker refuse before any has deleted. A broker that is alone has no other to wait for, and makes the same
 * checks as it deletes. So there one topic's deletion is sent beside the first question, and is given as `deleting`.
 */
async function checkBrokers(
  context: Context,
  roll: Roll,
  request: ExtensionRequest<"DELETE_TOPICS">,
): Promise<Survey<unknown> & { deleting: Promise<Reply<"DELETE_TOPICS">> | undefined }> {
  // The address may have passed to a broker of the first release, which would ignore a grace time.
  const sole = request.graceMs || request.topics.length > 1 ? undefined : soleBroker(roll);
  let deleting = sole && unwatched(askingJettison(context, sole)("DELETE_TOPICS", request));
  const check = async (admin: BrokerAdmin): Promise<unknown> => {
    if (admin.kind === "rocketmq") deleting = undefined;
    else if (request.graceMs) await requireNewOptions(admin, "give a topic a grace time");
    // After a failure, the check tells a refusal from a fault.
    if (await deleting?.then(() => true, isNetworkError)) return {};
    return admin.ask("DELETE_TOPICS", { ...request, checkOnly: true });
  };
  return { ...(await prepareChange(context, "all", check, roll)), deleting };
}

/** The broker, if every name server is ours, knows of one store alone, and is in touch with it. */
function soleBroker({ brokers, memories }: Roll): Broker | undefined {
  const [broker] = brokers;
  const isAlone = ({ stores }: StoreList): boolean =>
    stores.length === 1 &&
    stores.every(({ isPresent, storeId, address }) => isPresent && storeId && address === broker!.address);
  return brokers.length === 1 && memories.every((memory) => memory.ok && isAlone(memory.value)) ? broker : undefined;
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
  before: Attempt<{ subject: ServerAddress }, string[]>,
  topics: string[],
  { isFinished }: { isFinished: boolean },
): Promise<ServerOutcome[]> {
  const { nameServers, remoting } = context;
  const server = before.subject.subject;
  try {
    if (!before.ok) throw before.error;
    const routed = new Set(before.value);
    return await mapLimited(topics, async (topic) => {
      const fields = { topic, clusterName: nameServers.cluster };
      if (!isFinished) await remoting.call(server.address, { code: RequestCode.DELETE_TOPIC_IN_NAMESRV, fields });
      return outcome(server, { existed: routed.has(topic) });
    });
  } catch (error) {
    return topics.map(() => outcome(server, { error }));
  }
}
