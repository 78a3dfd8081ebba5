import type * as Local from "../api/index.js";
import type * as Remote from "../client/index.js";
import type { Store } from "../store/index.js";

/** They have the same verbs, so each command is written once. The types below take the results of either. */
export type Backend = Store | Remote.Client;

/** What both give, and what only a cluster gives. */
type Either<Embedded, Networked> = Omit<Embedded, keyof Networked> &
  Pick<Networked, keyof Networked & keyof Embedded> &
  Partial<Networked>;

export type Topic = Either<Local.TopicSummary, Remote.RemoteTopicSummary>;
export type Queue = Either<Local.QueueInfo, Remote.RemoteTopicInfo["queueDetails"][number]>;
export type TopicDetails = Topic & { queueDetails: Queue[]; lag: Local.TopicInfo["lag"] };
export type UnusedTopic = Local.UnusedTopic & Remote.OnBroker;
export type HistoryEntry = Local.HistoryEntry & Remote.OnBroker;
export type ReadMessage = Local.Message & Remote.OnBroker;
export type Group = Local.GroupInfo & Partial<Pick<Remote.RemoteGroupInfo, "consumers">>;

/** The result of a change. A cluster adds how each server fared. */
export type Change = Partial<Remote.RemovalOutcomes>;
export type Reclaimed = Partial<Local.Reclaimed> & Remote.OnBroker;

export type Removal = Change & { topic: string; readonly reclaimed: Promise<Reclaimed | Reclaimed[]> };
export type Purge = Removal & Pick<Remote.RemoteDeleteResult, "messages" | "bytes">;
export type Deletion = Purge & Pick<Local.DeleteResult, "existed" | "queues" | "swept" | "grace">;
