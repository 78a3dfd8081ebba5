import type * as Store from "../api/index.js";
import type { WithConsumers } from "../remoting/index.js";

export type FromBroker<T> = T & { brokerName: string };
export type MaybeBytes<T> = Omit<T, "bytes"> & {
  /** Undefined if the topic is on a Java broker, which does not count bytes by topic. */
  bytes: number | undefined;
};

export type BrokerTopic = WithConsumers<MaybeBytes<Store.TopicSummary>>;
export type BrokerTopicInfo = BrokerTopic &
  Pick<Store.TopicInfo, "lag"> & { queueDetails: MaybeBytes<Store.QueueInfo>[] };
export type BrokerGroup = WithConsumers<Store.GroupInfo>;

/** Its body is decompressed. */
export type RemoteMessage = FromBroker<Store.Message>;
export type RemoteAppendResult = FromBroker<Store.AppendResult>;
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
export interface RemoteTopicSummary extends BrokerTopic {
  /** The brokers that hold it. Empty if only a route is left, which deleting the topic removes. */
  brokers: string[];
}

export interface RemoteTopicInfo extends RemoteTopicSummary, Pick<Store.TopicInfo, "lag"> {
  queueDetails: FromBroker<MaybeBytes<Store.QueueInfo>>[];
}

export interface RemoteGroupInfo extends BrokerGroup {
  offsets: FromBroker<Store.GroupInfo["offsets"][number]>[];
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

type Removal<Result> = Omit<Result, "reclaimed"> & Outcomes & Reclaiming;
export type RemotePurgeResult = Removal<Store.PurgeResult>;
export type RemoteEraseByKeyResult = Removal<Store.EraseByKeyResult>;
export type RemoteEraseResult = Removal<Store.EraseResult>;
export type RemoteDeleteResult = Removal<MaybeBytes<Omit<Store.DeleteResult, "dataVersion" | "timingsMs">>>;
