import { JettisonError, quote } from "../api/index.js";
import { HOUR_MS, type Settings } from "../broker/index.js";
import { MAX_QUEUES_PER_TOPIC, PERM_READ, PERM_WRITE } from "../format/index.js";
import { type ListenOptions, parseNameServers, positiveInteger } from "../remoting/index.js";
import type { Store, StoreOptions } from "../store/index.js";
import type { BrokerOptions } from "./options.js";

const DEFAULT_PORT = 10_911;
const PERMISSIONS = new Map([
  ["read-write", PERM_READ | PERM_WRITE],
  ["read", PERM_READ],
  ["write", PERM_WRITE],
]);
/** Go's client cuts routes at commas and colons, and does not read escapes. */
const NAME = /^[\w.|%-]{1,255}$/;

export interface SortedOptions {
  settings: Settings;
  listen: ListenOptions & { port: number };
  storage: { store: Store } | StoreOptions;
}

export function sortOptions(options: BrokerOptions): SortedOptions {
  const {
    clusterName = "DefaultCluster",
    brokerName = "broker-a",
    namesrv,
    namesrvCredentials,
    registerIntervalMs = 30_000,
    advertise,
    autoCreateTopics = true,
    autoCreateQueues = 8,
    autoCreateBlockMs = 24 * HOUR_MS,
    autoCreateGroups = true,
    permission = "read-write",
    traceTopic = false,
    maxHeldPulls = 200_000,
    ...others
  } = options ?? {};
  const { host, port = DEFAULT_PORT, accounts, allowAnonymous, metricsPort, limits, ...storeOptions } = others;
  const perm = PERMISSIONS.get(permission);
  if (perm === undefined) throw invalid("permission", permission, 'Give "read-write", "read" or "write".');
  if (positiveInteger("autoCreateQueues", autoCreateQueues) > MAX_QUEUES_PER_TOPIC) {
    throw invalid("autoCreateQueues", autoCreateQueues, `A topic has at most ${MAX_QUEUES_PER_TOPIC} queues.`);
  }
  const settings: Settings = {
    clusterName: checkName("clusterName", clusterName),
    brokerName: checkName("brokerName", brokerName),
    nameServers: namesrv === undefined || namesrv.length === 0 ? [] : parseNameServers(namesrv),
    namesrvCredentials: namesrvCredentials ?? accounts?.find?.((account) => account?.admin),
    registerIntervalMs: positiveInteger("registerIntervalMs", registerIntervalMs),
    advertise,
    autoCreateTopics: checkFlag("autoCreateTopics", autoCreateTopics),
    autoCreateQueues,
    autoCreateBlockMs: autoCreateBlockMs === 0 ? 0 : positiveInteger("autoCreateBlockMs", autoCreateBlockMs),
    autoCreateGroups: checkFlag("autoCreateGroups", autoCreateGroups),
    perm,
    traceTopic: checkFlag("traceTopic", traceTopic),
    maxHeldPulls: positiveInteger("maxHeldPulls", maxHeldPulls),
  };
  const { logger, clock } = storeOptions;
  const listen = { host, port, accounts, allowAnonymous, metricsPort, limits, logger, clock };
  return { settings, listen, storage: chooseStorage(storeOptions) };
}

function chooseStorage({ store, ...options }: BrokerOptions): SortedOptions["storage"] {
  const { dir, retentionMs = 72 * HOUR_MS } = options;
  if (store === undefined) {
    if (dir !== undefined) return { ...options, dir, retentionMs: retentionMs ?? undefined };
    throw new JettisonError("INVALID_ARGUMENT", "A broker needs a store. Give dir, or an open store.");
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || name === "logger" || name === "clock") continue;
    throw invalid(name, value, "A broker around an open store has no such option. Give store options to openStore.");
  }
  return { store };
}

function checkName(option: string, name: unknown): string {
  if (typeof name === "string" && NAME.test(name)) return name;
  throw invalid(option, name, "Use 1 to 255 ASCII letters, digits or the signs . _ - | %.");
}

function checkFlag(option: string, value: unknown): boolean {
  if (typeof value === "boolean") return value;
  throw invalid(option, value, "Give true or false.");
}

function invalid(option: string, value: unknown, remedy: string): JettisonError {
  return new JettisonError("INVALID_ARGUMENT", `${option} is ${quote(value)}. ${remedy}`);
}
