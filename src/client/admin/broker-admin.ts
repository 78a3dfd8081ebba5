import type * as Store from "../../api/index.js";
import {
  decodeBody,
  type ExtensionName,
  type ExtensionReply,
  extensionRequest,
  type ExtensionRequest,
  type WithConsumers,
} from "../../remoting/index.js";
import type { Context } from "../context.js";
import type { Broker } from "../name-servers.js";
import type { ServerOutcome } from "../types.js";

type UnknownBytes<T> = Omit<T, "bytes"> & { bytes: number | undefined };

export type BrokerTopic = WithConsumers<UnknownBytes<Store.TopicSummary>>;
export type BrokerTopicInfo = BrokerTopic & {
  queueDetails: UnknownBytes<Store.QueueInfo>[];
  lag: Store.TopicInfo["lag"];
};
export type BrokerGroup = WithConsumers<Store.GroupInfo>;

export interface BrokerDeletion extends UnknownBytes<
  Pick<Store.DeleteResult, "queues" | "messages" | "bytes" | "swept">
> {
  status: ServerOutcome["status"];
  error?: unknown;
  ticket?: string;
}

/** Administration of one broker, in the same terms whichever kind it is. */
export interface BrokerAdmin {
  readonly broker: Broker;
  readonly kind: "jettison" | "rocketmq";
  /** A Java broker refuses all of these with UNSUPPORTED. */
  extension<Name extends ExtensionName>(name: Name, body: ExtensionRequest<Name>): Promise<ExtensionReply<Name>>;
  listTopics(): Promise<BrokerTopic[]>;
  topicInfo(topic: string): Promise<BrokerTopicInfo | undefined>;
  listGroups(): Promise<BrokerGroup[]>;
  /** Returns whether the topic is new. */
  createTopic(topic: string, options: Store.CreateTopicOptions): Promise<boolean>;
  updateTopic(topic: string, changes: Store.CreateTopicOptions): Promise<unknown>;
  /** Changes nothing, and throws what `deleteTopics` would be refused with. */
  checkDeletion(topics: string[], options: Store.DeleteOptions): Promise<unknown>;
  /** One result for each topic. */
  deleteTopics(topics: string[], options: Store.DeleteOptions): Promise<BrokerDeletion[]>;
  cleanUnusedTopics(options: Store.DeleteOptions): Promise<string[]>;
}

/** A change waits for the disk and for the name servers, and may cover thousands of topics. */
export const MIN_ADMIN_TIMEOUT_MS = 60_000;

export function jettisonAdmin({ remoting }: Context, broker: Broker): BrokerAdmin {
  const timeoutMs = Math.max(remoting.timeoutMs, MIN_ADMIN_TIMEOUT_MS);
  const extension: BrokerAdmin["extension"] = async (name, body) =>
    decodeBody(await remoting.call(broker.address, extensionRequest(name, body), timeoutMs));
  return {
    kind: "jettison",
    broker,
    extension,
    listTopics: async () => (await extension("LIST_TOPICS", {})).topics,
    topicInfo: async (topic) => (await extension("TOPIC_INFO", { topic })).info ?? undefined,
    listGroups: async () => (await extension("LIST_GROUPS", {})).groups,
    createTopic: async (topic, options) => (await extension("CREATE_TOPIC", { ...options, topic })).created,
    updateTopic: (topic, changes) => extension("UPDATE_TOPIC", { ...changes, topic }),
    checkDeletion: (topics, options) => extension("DELETE_TOPICS", { ...options, topics, checkOnly: true }),
    async deleteTopics(topics, options) {
      const { results } = await extension("DELETE_TOPICS", { ...options, topics });
      return results.map((result) => ({ ...result, status: result.existed ? "done" : "absent" }));
    },
    cleanUnusedTopics: async (options) => (await extension("CLEAN_UNUSED_TOPICS", options)).swept,
  };
}
