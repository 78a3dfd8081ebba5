import type { DeleteResult } from "../../api/index.js";
import type { ExtensionName, ExtensionReply, ExtensionRequest } from "../../remoting/index.js";
import type { Broker } from "../name-servers.js";
import type { BrokerInfo, BrokerTopic, BrokerTopicInfo, MaybeBytes } from "../types.js";

/** A Java broker deletes topics one by one, so each can have its own `error`. */
export type BrokerDeletion = MaybeBytes<
  Pick<DeleteResult, "existed" | "queues" | "messages" | "bytes" | "swept" | "grace">
> & {
  ticket?: string;
  error?: unknown;
};

/** The replies that have less in them when they are pieced together for a Java broker. */
interface ShorterReplies {
  LIST_TOPICS: { topics: BrokerTopic[] };
  TOPIC_INFO: { info: BrokerTopicInfo | null };
  CREATE_TOPIC: { created: boolean };
  UPDATE_TOPIC: object;
  DELETE_TOPICS: { results: BrokerDeletion[]; areRoutesGone?: boolean };
}

export type Reply<Name extends ExtensionName> = Name extends keyof ShorterReplies
  ? ShorterReplies[Name]
  : ExtensionReply<Name>;

/** Administration of one broker, in the terms of Jettison's own requests whichever kind it is. */
export interface BrokerAdmin {
  readonly broker: Broker;
  readonly kind: NonNullable<BrokerInfo["kind"]>;
  /** Undefined for a broker that tells the name servers nothing of its store. */
  readonly storeId?: string | undefined;
  /** What a Java broker has no match for is refused with UNSUPPORTED. */
  ask<Name extends ExtensionName>(name: Name, body: ExtensionRequest<Name>): Promise<Reply<Name>>;
}

/** A change waits for the disk and for the name servers, and may cover thousands of topics. */
export const MIN_ADMIN_TIMEOUT_MS = 60_000;
