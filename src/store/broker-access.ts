import type { AppendResult, KeyQuery, Message, QueueAddress, QueueInfo } from "../api/index.js";
import type { ConsumerOffsetManager, SubscriptionGroupManager } from "../catalog/index.js";
import type { Host, TopicConfig } from "../format/index.js";

/** A message as it comes off the wire. */
export interface WireMessage extends QueueAddress {
  body: Uint8Array;
  /** In RocketMQ's encoding. `DELAY` above 0 parks the message. An old `__CRC32#` is dropped. */
  properties: string;
  flag: number;
  sysFlag: number;
  bornTimestamp: number;
  bornHost: Host;
  reconsumeTimes: number;
}

export interface RecordQuery extends QueueAddress {
  /** An offset outside the queue moves to its nearer end. */
  offset: number;
  max: number;
  maxBytes: number;
  /** Java hashes of the wanted tags. Undefined matches all. */
  tagsCodes: ReadonlySet<number> | undefined;
  /** Gives the memory for the records, in place of a new buffer. */
  allocate?: (sizeBytes: number) => Buffer;
}

export interface RecordBatch {
  /** Checked records, back to back, in memory of their own. */
  records: Buffer;
  count: number;
  nextOffset: number;
  minOffset: number;
  maxOffset: number;
  damaged: number[];
}

export type TopicEvent = { kind: "created" | "updated" | "deleted" | "purged"; topics: string[] };

/** What a broker needs of a store beyond the public interface. Get it with `brokerAccess(store)`. */
export interface BrokerAccess {
  readonly flushMode: "sync" | "async";
  readonly maxMessageBytes: number;
  readonly delayLevelsMs: readonly number[];
  readonly retentionMs: number | undefined;
  readonly offsets: ConsumerOffsetManager;
  readonly groups: SubscriptionGroupManager;

  /** The address that goes into new records and message ids. */
  setStoreHost(host: Host): void;
  /** Keeps these names, such as the cluster's and the broker's, from deletion, purge and sweep. */
  addSystemTopics(names: readonly string[]): void;
  isSystemTopic(name: string): boolean;

  /** Undefined from the moment a deletion begins. */
  topicConfig(name: string): TopicConfig | undefined;
  topicConfigs(): TopicConfig[];
  /** Creates or replaces configs, system topics' too, with shared syncs. `ifAbsent` leaves existing ones alone. */
  putTopicConfigs(configs: readonly TopicConfig[], options?: { ifAbsent: boolean }): Promise<void>;
  /** When the name was last deleted or swept, even if it is in use again. */
  deletedAtMs(name: string): number | undefined;
  /** Called when a change of topics is durable, before the call that made it resolves. Returns the way to stop. */
  onTopicEvent(listener: (event: TopicEvent) => void): () => void;

  /** Resolves when every change of topics that was asked for so far has been made or refused. */
  settled(): Promise<void>;

  /** As `appendBatch`: the records are written before this returns, and it resolves as the flush mode says. */
  appendWire(messages: readonly WireMessage[]): Promise<AppendResult[]>;
  readRecords(query: RecordQuery): RecordBatch;
  /** Zeros for a queue that was never written. */
  queueInfo(topic: string, queueId: number): QueueInfo;
  /** Undefined unless a sound, live record starts there. */
  recordAt(physicalOffset: number): Buffer | undefined;
  /** True if the record there was deleted, purged or erased, as opposed to never having existed. */
  isDeadAt(physicalOffset: number): boolean;
  recordsByKey(query: KeyQuery): Buffer[];
  /** The first readable message at or after the offset. */
  messageAt(address: QueueAddress, offset: number): Message | undefined;
  /**
   * Calls `wake` once, from a later microtask, when a queue of the topic has a new readable message, or the topic is
   * deleted, or the store closes. With `queueId`, other queues' messages do not count. Returns the way to cancel.
   */
  watch(topic: string, queueId: number | undefined, wake: () => void): () => void;
}
