import type * as Store from "../api/index.js";
import type { AppendResult, Logger, Message } from "../api/index.js";
import type { Clock } from "../os/index.js";
import type { ConnectedConsumer, Credentials } from "../remoting/index.js";

export interface ConnectOptions {
  /** One address or several, as a list or separated by semicolons. The port defaults to 9876. */
  namesrv: string | readonly string[];
  /** Work on this cluster alone. Default: every cluster that the name servers know. */
  cluster?: string | undefined;
  credentials?: Credentials | undefined;
  /** For connecting, and for each request. Default 5 s. Deleting, purging and creating get at least 60 s. */
  timeoutMs?: number | undefined;
  logger?: Logger | undefined;
  clock?: Clock | undefined;
}

/** Each broker numbers its own queues. The name may be left out where the topic is on one broker. */
export interface OnBroker {
  brokerName?: string | undefined;
}

export type FromBroker<T> = T & { brokerName: string };

/** Its body is decompressed. */
export type RemoteMessage = FromBroker<Message>;
export type RemoteAppendResult = FromBroker<AppendResult>;
export type RemoteReadResult = Omit<Store.ReadResult, "messages" | "damaged"> & { messages: RemoteMessage[] };

export interface ServerAddress {
  role: "broker" | "namesrv";
  address: string;
  /** Undefined for a name server. */
  brokerName: string | undefined;
}

export interface ServerFailure extends ServerAddress {
  error: { code: string; message: string };
}

export interface ListOptions {
  /** A listing throws if a broker does not answer. Given this, it reports each such broker here and goes on. */
  onFailure?: ((failure: ServerFailure) => void) | undefined;
}

export interface BrokerInfo {
  cluster: string;
  brokerName: string;
  /** 0 is the master. */
  brokerId: number;
  address: string;
  /** Undefined if it does not answer; `error` then says why. */
  kind: "jettison" | "rocketmq" | undefined;
  /** The RocketMQ release that it is, or whose protocol it speaks, such as "V5_3_3". */
  version: string | undefined;
  error: ServerFailure["error"] | undefined;
}

/** Totals over the topic's brokers. `lastWriteMs` is also undefined where a Java broker's messages have expired. */
export interface RemoteTopicSummary extends Omit<Store.TopicSummary, "bytes"> {
  /** Undefined if the topic is on a Java broker, which does not count bytes by topic. */
  bytes: number | undefined;
  /** The brokers that hold it. Empty if only a route is left, which deleting the topic removes. */
  brokers: string[];
  consumers: ConnectedConsumer[];
}

export interface RemoteTopicInfo extends RemoteTopicSummary {
  queueDetails: FromBroker<Omit<Store.QueueInfo, "bytes"> & { bytes: number | undefined }>[];
  lag: Store.TopicInfo["lag"];
}

export interface RemoteGroupInfo {
  name: string;
  unread: number;
  offsets: FromBroker<Store.GroupInfo["offsets"][number]>[];
  consumers: ConnectedConsumer[];
}

export interface ServerOutcome extends ServerAddress {
  /** "absent": there was nothing to remove. "follows-master": a RocketMQ 4 slave, which takes no orders itself. */
  status: "done" | "absent" | "follows-master" | "failed";
  error: ServerFailure["error"] | undefined;
}

export interface Outcomes {
  /** No server failed. */
  complete: boolean;
  outcomes: ServerOutcome[];
}

/** The timings and erasure figures are missing if the broker restarted before it had finished. */
export type RemoteReclaimed = FromBroker<Partial<Store.Reclaimed>>;

export interface Reclaiming {
  /** One entry for each Jettison broker. The brokers are asked only once this is read. It is not enumerable. */
  readonly reclaimed: Promise<RemoteReclaimed[]>;
}

export interface RemotePurgeResult extends Outcomes, Reclaiming {
  topic: string;
  messages: number;
  bytes: number;
}

export interface RemoteEraseResult extends Outcomes, Reclaiming {
  topic: string;
  existed: boolean;
}

export interface RemoteDeleteResult extends RemoteEraseResult {
  queues: number;
  messages: number;
  /** Undefined if the topic was on a Java broker. */
  bytes: number | undefined;
  swept: string[];
}

export interface RemoteDeleteOptions {
  /** Needs every broker that holds the topic to be a Jettison broker. */
  erase?: boolean | undefined;
}
