import type * as Local from "../api/index.js";
import type { AppendResult, Message, MessageInput } from "../api/index.js";
import type * as Remote from "../client/index.js";
import type { ConnectedConsumer } from "../remoting/index.js";

type Later<T> = T | Promise<T>;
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

/** The verbs that a Store and a Client share. Both fit it as they are, so each command is written once. */
export interface Backend {
  createTopic(name: string, options: Local.CreateTopicOptions & Remote.OnBroker): Promise<Topic & { created: boolean }>;
  updateTopic(name: string, changes: Local.CreateTopicOptions): Promise<Topic>;
  listTopics(options?: Remote.ListOptions): Later<Topic[]>;
  topicInfo(name: string, options?: Remote.ListOptions): Later<TopicDetails | undefined>;

  appendBatch(messages: readonly (MessageInput & Remote.OnBroker)[]): Promise<(AppendResult & Remote.OnBroker)[]>;
  read(options: Local.ReadOptions & Remote.OnBroker): Later<{
    messages: ReadMessage[];
    nextOffset: number;
    damaged?: number[];
  }>;
  queryByKey(query: Local.KeyQuery): Later<ReadMessage[]>;
  consume(options: Local.ConsumeOptions & Remote.OnBroker): AsyncGenerator<ReadMessage, void, undefined>;
  commitOffset(options: Local.QueueAddress & Remote.OnBroker & { group: string; offset: number }): Promise<void>;
  listGroups(options?: Remote.ListOptions): Later<Group[]>;
  groupInfo?(name: string, options?: Remote.ListOptions): Promise<Group | undefined>;
  deleteGroup(name: string): Promise<Change & { existed: boolean }>;

  deleteTopics(names: readonly string[], options: Local.DeleteOptions): Promise<Deletion[]>;
  purgeTopic(name: string, options: Local.DeleteOptions): Promise<Purge>;
  eraseDeleted(name: string): Promise<Removal & { existed: boolean }>;
  listUnusedTopics(options?: Remote.ListOptions): Later<UnusedTopic[]>;
  cleanUnusedTopic(options: Local.DeleteOptions): Promise<Change & { swept: string[] }>;
  history(options: Remote.ListOptions & { topic?: string | undefined }): Later<HistoryEntry[]>;
  stats(options?: Remote.ListOptions): Later<Local.StoreStats | Local.StoreStats[]>;
  /** Only a Store has it. */
  reclaimed?(): Promise<void>;
}
