import type * as Local from "../api/index.js";
import type { Message } from "../api/index.js";
import type * as Remote from "../client/index.js";
import type { ConnectedConsumer } from "../remoting/index.js";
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
export type ReadMessage = Message & Remote.OnBroker;

export interface Group extends Local.GroupInfo {
  offsets: (Local.GroupInfo["offsets"][number] & Remote.OnBroker)[];
  consumers?: ConnectedConsumer[];
}

/** The result of a change. A cluster adds how each server fared. */
export type Change = Partial<Remote.Outcomes>;
export type Reclaimed = Partial<Local.Reclaimed> & Remote.OnBroker;

export interface Removal extends Change {
  topic: string;
  readonly reclaimed: Promise<Reclaimed | Reclaimed[]>;
}

export type Purge = Removal & { messages: number; bytes: number | undefined };
export type Deletion = Purge & { existed: boolean; queues: number; swept: string[] };
