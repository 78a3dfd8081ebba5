import type { Credentials, ListenOptions } from "../remoting/index.js";
import type { Store, StoreOptions } from "../store/index.js";

/** With `dir`, the options of `openStore` apply too. */
export interface BrokerOptions
  extends ListenOptions, Omit<StoreOptions, "dir" | "retentionMs" | "readOnly" | "background"> {
  /** The broker opens this store, and closes it. Give `dir` or `store`. */
  dir?: string | undefined;
  /** A store that is already open. The broker leaves it open. */
  store?: Store | undefined;
  /** With `dir`: default 72 hours, as in RocketMQ. Null keeps messages for ever. */
  retentionMs?: number | null | undefined;

  /** `host:port` of each name server: an array, or one string with ";" between them. Default: none. */
  namesrv?: string | readonly string[] | undefined;
  /** Signs the requests to the name servers. Default: the first admin among `accounts`. */
  namesrvCredentials?: Credentials | undefined;
  /** Default 30 s. */
  registerIntervalMs?: number | undefined;
  /** Default 10911. 0 takes a free port. */
  port?: number | undefined;
  /** `host` or `host:port`, as clients reach the broker. Default: where it listens. */
  advertise?: string | undefined;
  /** Default "DefaultCluster". */
  clusterName?: string | undefined;
  /** Unique among all brokers of the name servers. Default "broker-a". */
  brokerName?: string | undefined;

  /** A send to an unknown topic creates it. Default true. */
  autoCreateTopics?: boolean | undefined;
  /** The most queues that a topic gets that way. Default 8. */
  autoCreateQueues?: number | undefined;
  /** For this long after a deletion, only an explicit request creates the topic. Default 24 hours. */
  autoCreateBlockMs?: number | undefined;
  /** A consumer's first request creates its group. Default true. */
  autoCreateGroups?: boolean | undefined;
  /** RocketMQ's `brokerPermission`. Default "read-write". */
  permission?: "read-write" | "read" | "write" | undefined;
  /** Keeps the topic to which clients send message traces. Default false. */
  traceTopic?: boolean | undefined;
  /** Past this many waiting pulls, a pull with nothing to read is told that the broker is busy. Default 200,000. */
  maxHeldPulls?: number | undefined;
}
