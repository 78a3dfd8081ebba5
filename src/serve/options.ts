import * as v from "valibot";
import { aBoolean, aString, aWholeNumber, checkedLater, type Given, oneOf } from "../api/index.js";
import { HOUR_MS } from "../broker/index.js";
import { MAX_QUEUES_PER_TOPIC } from "../format/index.js";
import type { Credentials, ListenOptions } from "../remoting/index.js";
import type { Store, StoreOptions } from "../store/index.js";

/** Go's client cuts routes at commas and colons, and does not read escapes. */
const aName = v.custom<string>(
  (name) => typeof name === "string" && /^[\w.|%-]{1,255}$/.test(name),
  "1 to 255 ASCII letters, digits or the signs . _ - | %",
);

export const BROKER_OPTIONS = {
  /** `host:port` of each name server: an array, or one string with ";" between them. Default: none. */
  namesrv: v.optional(checkedLater<string | readonly string[]>()),
  /** Signs the requests to the name servers. Default: the first admin among `accounts`. */
  namesrvCredentials: v.optional(checkedLater<Credentials>()),
  /** Default 30 s. */
  registerIntervalMs: v.optional(aWholeNumber(1), 30_000),
  /** `host` or `host:port`, as clients reach the broker. Default: where it listens. */
  advertise: v.optional(aString),
  /** Default "DefaultCluster". */
  clusterName: v.optional(aName, "DefaultCluster"),
  /** Unique among all brokers of the name servers. Default "broker-a". */
  brokerName: v.optional(aName, "broker-a"),
  /** A send to an unknown topic creates it. Default true. */
  autoCreateTopics: v.optional(aBoolean, true),
  /** The most queues that a topic gets that way. Default 8. */
  autoCreateQueues: v.optional(aWholeNumber(1, MAX_QUEUES_PER_TOPIC), 8),
  /** For this long after a deletion, only an explicit request creates the topic. Default 24 hours. */
  autoCreateBlockMs: v.optional(aWholeNumber(0), 24 * HOUR_MS),
  /** A consumer's first request creates its group. Default true. */
  autoCreateGroups: v.optional(aBoolean, true),
  /** RocketMQ's `brokerPermission`. Default "read-write". */
  permission: v.optional(oneOf("read-write", "read", "write"), "read-write"),
  /** Keeps the topic to which clients send message traces. Default false. */
  traceTopic: v.optional(aBoolean, false),
  /** Past this many waiting pulls, a pull with nothing to read is told that the broker is busy. Default 200,000. */
  maxHeldPulls: v.optional(aWholeNumber(1), 200_000),
};

/** With `dir`, the options of `openStore` apply too. */
export interface BrokerOptions
  extends
    Given<typeof BROKER_OPTIONS>,
    ListenOptions,
    Omit<StoreOptions, "dir" | "retentionMs" | "readOnly" | "background"> {
  /** The broker opens this store, and closes it. Give `dir` or `store`. */
  dir?: string | undefined;
  /** A store that is already open. The broker leaves it open. */
  store?: Store | undefined;
  /** With `dir`: default 72 hours, as in RocketMQ. Null keeps messages for ever. */
  retentionMs?: number | null | undefined;
}
