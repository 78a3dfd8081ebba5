export type Compression = "zlib" | "lz4" | "zstd";

/** A stored message, as plain data that belongs to the caller. */
export interface Message {
  topic: string;
  queueId: number;
  queueOffset: number;
  /** As stored. If `compression` is set, `decompressBody` gives what the producer sent. */
  body: Buffer;
  tag: string | undefined;
  keys: string[];
  /** All properties but the tag, the keys and the record's checksum. */
  properties: Record<string, string>;
  /** RocketMQ's offset message id: the store's address and `physicalOffset`, in hexadecimal. */
  msgId: string;
  /** Where the record starts in the CommitLog. */
  physicalOffset: number;
  /** RocketMQ's producers compress large bodies themselves. */
  compression: Compression | undefined;
  /** A number that belongs to the application. */
  flag: number;
  sysFlag: number;
  reconsumeTimes: number;
  bornTimestamp: number;
  /** `10.0.0.5:10911` or `[::1]:10911`. */
  bornHost: string;
  storeTimestamp: number;
  storeHost: string;
}

export interface MessageInput {
  topic: string;
  /** Text is stored as UTF-8. */
  body: string | Uint8Array;
  /** By default, the topic's queues take turns. */
  queueId?: number | undefined;
  tag?: string | undefined;
  keys?: string | readonly string[] | undefined;
  properties?: Readonly<Record<string, string>> | undefined;
  /** 1 to 18: from one second to two hours. */
  delayLevel?: number | undefined;
}

/** For a delayed message, the position is that of its parked record in the schedule topic. */
export type AppendResult = Pick<Message, "queueId" | "queueOffset" | "msgId">;
