import type * as Store from "../../api/index.js";
import type { ExtensionName, ExtensionReply, ExtensionRequest, WithConsumers } from "../../remoting/index.js";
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
  updateTopic(topic: string, changes: Store.CreateTopicOptions): Promise<void>;
  /** Changes nothing, and throws what `deleteTopics` would be refused with. */
  checkDeletion(topics: string[], erase: boolean): Promise<void>;
  /** One result for each topic. */
  deleteTopics(topics: string[], erase: boolean): Promise<BrokerDeletion[]>;
  cleanUnusedTopics(erase: boolean): Promise<string[]>;
}

/** A change waits for the disk and for the name servers, and may cover thousands of topics. */
export const MIN_ADMIN_TIMEOUT_MS = 60_000;
