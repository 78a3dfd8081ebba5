import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { guardLogger, JettisonError } from "../api/index.js";
import { checkGroupName } from "../format/index.js";
import { systemClock } from "../os/index.js";
import { type Handlers, parseNameServers, positiveInteger, RemotingClient, RequestCode } from "../remoting/index.js";
import { cleanUnusedTopic, eraseDeleted, purgeTopic } from "./admin/clean-up.js";
import { deleteEverywhere } from "./admin/delete-topics.js";
import { deleteGroup, groupInfo, listGroups } from "./admin/groups.js";
import { history, listBrokers, listTopics, listUnusedTopics, stats, topicInfo } from "./admin/listing.js";
import { createTopic, updateTopic } from "./admin/topic-changes.js";
import type { Client } from "./client.js";
import { Consumers } from "./consuming/consumers.js";
import type { Context } from "./context.js";
import { NameServers } from "./name-servers.js";
import { commitOffset, storedOffset } from "./offsets.js";
import { requireComplete } from "./outcomes.js";
import { Producer } from "./producer.js";
import { offsetByTime, queryById, queryByKey, read } from "./reading.js";
import { Routes } from "./routes.js";
import type { ConnectOptions } from "./types.js";

/** Resolves once a name server has answered. Connections that are lost later are made again as they are needed. */
export async function connect(options: ConnectOptions): Promise<Client> {
  const addresses = parseNameServers(options?.namesrv);
  const { cluster, credentials, clock = systemClock } = options;
  const logger = guardLogger(options.logger);
  if (credentials && ![credentials.accessKey, credentials.secretKey].every((key) => key && typeof key === "string")) {
    throw new JettisonError("INVALID_ARGUMENT", "The credentials need both an accessKey and a secretKey.");
  }
  const handlers: Handlers = {};
  const remoting = new RemotingClient({
    credentials,
    timeoutMs: options.timeoutMs === undefined ? undefined : positiveInteger("timeoutMs", options.timeoutMs),
    clock,
    logger,
    handlers,
    onDisconnect: (address) => consumers.onDisconnect(address),
  });
  const nameServers = new NameServers(remoting, addresses, cluster);
  const clientId = `${hostname()}@${process.pid}#${randomBytes(6).toString("hex")}`;
  const routes = new Routes(nameServers, clock);
  const context: Context = { remoting, nameServers, routes, clock, logger, clientId, leadingCommits: new Map() };
  const consumers: Consumers = new Consumers(context);
  Object.assign(handlers, consumers.handlers);
  try {
    if (cluster === undefined) await nameServers.askAny({ code: RequestCode.GET_BROKER_CLUSTER_INFO });
    else await nameServers.brokers();
  } catch (error) {
    await remoting.close();
    throw error;
  }
  return assemble(context, consumers, addresses);
}

function assemble(context: Context, consumers: Consumers, namesrv: readonly string[]): Client {
  const { routes, remoting } = context;
  const producer = new Producer(context);
  const sending = new Set<Promise<unknown>>();
  const tracked = <T>(work: Promise<T>): Promise<T> => {
    const forget = (): boolean => sending.delete(settled);
    const settled: Promise<unknown> = work.then(forget, forget);
    sending.add(settled);
    return work;
  };
  let closing: Promise<void> | undefined;

  return {
    namesrv,
    listBrokers: () => listBrokers(context),

    createTopic: (name, options) => createTopic(context, name, options),
    updateTopic: (name, changes) => updateTopic(context, name, changes),
    listTopics: (options) => listTopics(context, options),
    topicInfo: (name, options) => topicInfo(context, name, options),

    append: (message) => tracked(producer.append(message)),
    appendBatch: (messages) => tracked(producer.appendBatch(messages)),

    read: (options) => read(context, options),
    queryByKey: (query) => queryByKey(context, query),
    queryById: (msgId) => queryById(context, msgId),
    offsetByTime: (options) => offsetByTime(context, options),

    consume: (options) => consumers.consume(options),
    commitOffset: (options) => commitOffset(context, options),
    async committedOffset(options) {
      checkGroupName(options.group);
      return storedOffset(context, await routes.queue(options), options.group);
    },
    listGroups: (options) => listGroups(context, options),
    groupInfo: (name, options) => groupInfo(context, name, options),
    deleteGroup: (name) => deleteGroup(context, name),

    async deleteTopic(name, options) {
      const result = (await deleteEverywhere(context, [name], options))[0]!;
      consumers.discard([name]);
      return requireComplete("The deletion", result.outcomes, result);
    },
    async deleteTopics(names, options) {
      const results = await deleteEverywhere(context, names, options);
      consumers.discard(names);
      const outcomes = results.flatMap((result) => result.outcomes);
      return requireComplete("The deletion", outcomes, results);
    },
    async purgeTopic(name, options) {
      const result = await purgeTopic(context, name, options);
      consumers.discard([name]);
      return result;
    },
    eraseDeleted: (name) => eraseDeleted(context, name),
    cleanUnusedTopic: (options) => cleanUnusedTopic(context, options),
    listUnusedTopics: (options) => listUnusedTopics(context, options),
    history: (options) => history(context, options),
    stats: (options) => stats(context, options),

    close: () => (closing ??= Promise.all([consumers.close(), ...sending]).then(() => remoting.close())),
  };
}
