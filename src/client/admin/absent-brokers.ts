// What the name servers remember of brokers that are away, and retiring those that will not return.
import { JettisonError, quote } from "../../api/index.js";
import { unwatched } from "../../os/index.js";
import {
  decodeBody,
  type ExtensionName,
  type ExtensionReply,
  extensionRequest,
  type ExtensionRequest,
  type KnownStore,
  type StoreAddress,
  type StoreList,
} from "../../remoting/index.js";
import { type Attempt, attemptEach, groupBy, valuesOf } from "../attempts.js";
import type { Context } from "../context.js";
import { type Broker, compare } from "../name-servers.js";
import { checkRemoteOptions, type ListOptions } from "../options.js";
import { describeError, describeServer, outcome, requireComplete, summarize } from "../outcomes.js";
import type { AbsentBroker, Outcomes, PendingRemoval, ServerAddress } from "../types.js";

export const keyOfStore = ({ storeId, brokerName }: StoreAddress): string => `${storeId} ${brokerName}`;

/** What the name servers say before a removal. */
export interface Roll {
  brokers: Broker[];
  /** The stores that no name server is in touch with, and what each has of the topics. */
  absent: KnownStore[];
  memories: Attempt<ServerAddress, StoreList>[];
}

export async function callRoll(context: Context, topics: string[]): Promise<Roll> {
  const { nameServers } = context;
  const ask = (server: ServerAddress): Promise<StoreList> => askMemory(context, server, "LIST_STORES", { topics });
  const listed = nameServers.brokers();
  // One that was ours the last time is asked at once. Its answer is waited for only if it still is.
  const ours = nameServers.servers.filter((server) => nameServers.didRemember(server));
  const early = new Map(ours.map((server) => [server, unwatched(ask(server))]));
  const brokers = await listed;
  const memories = await attemptEach(
    nameServers.servers,
    (server) => (nameServers.didRemember(server) && early.get(server)) || ask(server),
  );
  return { brokers, absent: absentAmong(valuesOf(memories)), memories };
}

/** Asks each name server. It goes by what they last said of themselves, so list the brokers or probe them first. */
export function askMemories<Name extends ExtensionName>(
  context: Context,
  name: Name,
  body: ExtensionRequest<Name>,
): Promise<Attempt<ServerAddress, ExtensionReply<Name>>[]> {
  return attemptEach(context.nameServers.servers, (server) => askMemory(context, server, name, body));
}

async function askMemory<Name extends ExtensionName>(
  { nameServers, remoting }: Context,
  server: ServerAddress,
  name: Name,
  body: ExtensionRequest<Name>,
): Promise<ExtensionReply<Name>> {
  if (nameServers.remembersBrokers(server)) {
    const request = extensionRequest(name, { ...body, cluster: nameServers.cluster });
    return decodeBody<ExtensionReply<Name>>(await remoting.call(server.address, request));
  }
  const reason = "is RocketMQ's or an older one, and does not remember brokers that are away";
  throw new JettisonError("UNSUPPORTED", `The ${describeServer(server)} ${reason}.`);
}

/** One sentence for each name server whose word on absent brokers is missing, or cannot be relied on. */
export function warningsOf(attempts: readonly Attempt<ServerAddress, Pick<StoreList, "weakness">>[]): string[] {
  return attempts.flatMap((attempt) => {
    const server = describeServer(attempt.subject);
    if (attempt.ok) return attempt.value.weakness ? `The ${server} ${attempt.value.weakness}.` : [];
    const { code, message } = describeError(attempt.error);
    return code === "UNSUPPORTED" ? message : `The ${server} could not say which brokers are away. ${message}`;
  });
}

function absentAmong(replies: readonly { stores: KnownStore[] }[]): KnownStore[] {
  const stores = replies.flatMap((reply) => reply.stores);
  const absent = [...groupBy(stores, keyOfStore).values()].filter((views) => !views.some((view) => view.isPresent));
  const merged = absent.map((views) => {
    const all = (key: "topics" | "protectedTopics" | "hiddenTopics" | "traces"): string[] =>
      [...new Set(views.flatMap((view) => view[key]))].sort(compare);
    const states = { protectedTopics: all("protectedTopics"), hiddenTopics: all("hiddenTopics") };
    return { ...views[0]!, topics: all("topics"), ...states, traces: all("traces") };
  });
  return merged.sort((a, b) => compare(a.brokerName, b.brokerName));
}

export async function listAbsentBrokers(context: Context, options?: ListOptions): Promise<AbsentBroker[]> {
  const absent = absentAmong(await listing(context, "LIST_STORES", options));
  return absent.map(({ cluster, brokerName, address, storeId, topics, protectedTopics, hiddenTopics }) => {
    return { cluster, brokerName, address, storeId: storeId || undefined, topics, protectedTopics, hiddenTopics };
  });
}

export async function listPendingRemovals(context: Context, options?: ListOptions): Promise<PendingRemoval[]> {
  const stores = (await listing(context, "LIST_REMOVALS", options)).flatMap((reply) => reply.stores);
  const rows = stores.flatMap(({ removals, ...store }) =>
    removals.map(({ id, topic, action, erase, graceMs, caller, timeMs, problem }) => {
      return { ...store, id, topic, action, erase, graceMs, caller, timeMs, problem };
    }),
  );
  const copies = groupBy(rows, (row) => `${row.id} ${row.topic} ${keyOfStore(row)}`).values();
  const merged = Array.from(copies, (same) => same.find(({ problem }) => problem) ?? same[0]!);
  return merged.sort((a, b) => a.timeMs - b.timeMs);
}

export async function retireBroker(
  context: Context,
  name: string,
  options: unknown = {},
): Promise<Outcomes & { existed: boolean }> {
  const { storeId } = checkRemoteOptions("retireBroker", options);
  if (typeof name !== "string" || name === "") {
    throw new JettisonError("INVALID_ARGUMENT", `The broker's name is ${quote(name)}. Give a name.`);
  }
  await context.nameServers.probe();
  const attempts = await askMemories(context, "RETIRE_BROKER", { brokerName: name, storeId });
  const asked = attempts.filter(({ error }) => describeError(error).code !== "UNSUPPORTED");
  const codes = new Set(asked.map(({ ok, error }) => ok || describeError(error).code));
  if (asked.length === 0 || (codes.has("ACCESS_DENIED") && codes.size === 1)) throw (asked[0] ?? attempts[0]!).error;
  const outcomes = asked.map((attempt) => outcome(attempt.subject, attempt.ok ? attempt.value : attempt));
  const existed = outcomes.some(({ status }) => status === "done");
  return requireComplete("Retiring the broker", { existed, ...summarize(outcomes) });
}

async function listing<Name extends "LIST_STORES" | "LIST_REMOVALS">(
  context: Context,
  name: Name,
  options: ListOptions = {},
): Promise<ExtensionReply<Name>[]> {
  const { onFailure } = checkRemoteOptions("list", options);
  await context.nameServers.probe();
  const attempts = await askMemories(context, name, {});
  for (const { subject, error } of attempts.filter(({ ok }) => !ok)) {
    if (!onFailure) throw error;
    onFailure({ ...subject, error: describeError(error) });
  }
  return valuesOf(attempts);
}
