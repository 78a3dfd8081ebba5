// How a Jettison broker registers. RocketMQ's registration does not say whether its table is whole, nor which of two
// is newer, so a name server can never remove a topic that it lacks. Two more header fields say both. A Java name
// server ignores them; ours echoes the sequence, which tells the broker that it may send changes alone from then on.
import type { DataVersionValue } from "../api/index.js";
import { maskedCrc, type TopicConfig } from "../format/index.js";
import { RequestCode } from "./codes.js";
import type { Request } from "./command.js";
import { encodeBody } from "./fields.js";

export const SESSION_FIELD = "jettisonSession";
export const SEQUENCE_FIELD = "jettisonSequence";

export interface BrokerIdentity {
  clusterName: string;
  brokerName: string;
  brokerAddr: string;
  brokerId: number;
}

/** The place of a topic table in its broker's history. */
export interface RegistrationOrder {
  /** Random, and new each time the broker starts. */
  session: string;
  /** Taken in the same synchronous step as the table. A table with other content has a higher one. */
  sequence: number;
}

export interface Registration extends RegistrationOrder {
  broker: BrokerIdentity;
  dataVersion: DataVersionValue;
  /** Every topic of the broker. */
  topics: readonly TopicConfig[];
  /** How long the name server should bear the broker's silence. Default: the name server's own setting. */
  timeoutMs?: number | undefined;
}

/** What changed between two tables. It applies only if the name server holds `baseSequence` from this connection. */
export interface RegistrationChanges extends RegistrationOrder {
  brokerAddr: string;
  baseSequence: number;
  dataVersion: DataVersionValue;
  changed: readonly TopicConfig[];
  deleted: readonly string[];
}

export function registerBrokerRequest(registration: Registration): Request {
  const { broker, dataVersion, topics } = registration;
  const topicConfigTable = new Map(topics.map((topic) => [topic.topicName, topic]));
  const body = encodeBody({ filterServerList: [], topicConfigSerializeWrapper: { dataVersion, topicConfigTable } });
  const fields = {
    ...broker,
    // Java insists on the field. There is no replication, so a slave that dials this is hung up on.
    haServerAddr: broker.brokerAddr,
    compressed: false,
    bodyCrc32: maskedCrc(body),
    heartbeatTimeoutMillis: registration.timeoutMs,
    [SESSION_FIELD]: registration.session,
    [SEQUENCE_FIELD]: registration.sequence,
  };
  return { code: RequestCode.REGISTER_BROKER, fields, body };
}
