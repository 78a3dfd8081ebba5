import type { DataVersionFields } from "../format/index.js";
import type { BrokerIdentity, QueueData, RegistrationOrder } from "../remoting/index.js";

/** What the route tables need of a connection. A later one has a higher id. */
export interface Channel {
  readonly id: number;
  readonly closed: boolean;
  destroy(reason: string): void;
}

export type TopicQueues = Omit<QueueData, "brokerName">;
export type TopicTable = ReadonlyMap<string, TopicQueues>;

export interface BrokerRegistration {
  identity: BrokerIdentity;
  haServerAddr: string | undefined;
  enableActingMaster: boolean;
  timeoutMs: number;
  dataVersion: DataVersionFields;
  topics: TopicTable;
  /** Only a Jettison broker gives this. It also means that `topics` is all there is. */
  order: RegistrationOrder | undefined;
}

/** A registered broker. Each registration makes a new one, so a removal that names an old one removes nothing. */
export interface LiveBroker extends Omit<BrokerRegistration, "topics"> {
  readonly channel: Channel;
  /** By the monotonic clock. */
  lastSeenMs: number;
  /** The routes are known to match the table that `dataVersion` and `order` name. */
  inStep: boolean;
}

export interface Removal {
  broker: LiveBroker;
  reason: "unregistered" | "disconnected" | "expired";
}
