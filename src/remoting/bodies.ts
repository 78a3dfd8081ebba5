// The bodies of RocketMQ's requests that more than one of broker, name server and client read or write.

/** The id of the master among the addresses of a broker name. */
export const MASTER_ID = 0;

export interface MessageQueue {
  brokerName: string;
  queueId: number;
  topic: string;
}

export interface QueueData {
  brokerName: string;
  perm: number;
  readQueueNums: number;
  topicSysFlag: number;
  writeQueueNums: number;
}

/** `Addresses` is a Map where it is written with bare integer keys, and an object where it is read. */
export interface BrokerData<Addresses = Record<string, string>> {
  brokerAddrs: Addresses;
  brokerName: string;
  cluster: string;
  enableActingMaster?: boolean;
}

export interface TopicRouteData<Addresses = Record<string, string>> {
  brokerDatas: BrokerData<Addresses>[];
  filterServerTable: object;
  queueDatas: QueueData[];
}

export interface ClusterInfo {
  brokerAddrTable: Record<string, BrokerData>;
  clusterAddrTable: Record<string, string[]>;
}

/** A table whose keys are queues. An empty one is parsed as an ordinary object. */
export type QueueTable<Value> = Map<MessageQueue, Value> | Record<string, never>;

export function queueEntries<Value>(table: QueueTable<Value> | undefined): [MessageQueue, Value][] {
  return table instanceof Map ? [...table] : [];
}
