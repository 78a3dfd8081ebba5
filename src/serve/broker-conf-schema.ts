import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { Properties, PropertiesNodeType } from "properties-file/parser";
import * as v from "valibot";
import { quote, type Resolved } from "../api/index.js";
import { HOUR_MS } from "../broker/index.js";
import { count, delays, flag, keyword, mustBeOff, path, word } from "./conf-values.js";
import type { BrokerOptions } from "./options.js";

export interface BrokerConf {
  /** Only what the file sets. */
  options: BrokerOptions;
  /** The keys that have no effect here, in the file's order. */
  ignored: string[];
}

const PERMISSIONS = {
  "2": "write",
  "3": "write",
  "4": "read",
  "5": "read",
  "6": "read-write",
  "7": "read-write",
} as const;

const NO_REPLICATION = "Jettison has no replication: run it as a master with no slaves, under a name of its own.";
const OTHER_FORMAT = "Jettison reads only RocketMQ's default file store. Keep RocketMQ for this broker.";

const VALUES = {
  brokerClusterName: word,
  brokerName: word,
  brokerIP1: word,
  bindAddress: word,
  listenPort: count,
  namesrvAddr: v.string(),
  registerNameServerPeriod: count,
  brokerPermission: keyword(["2", "3", "4", "5", "6", "7"], "Give 2 (write), 4 (read) or 6 (both)."),
  autoCreateTopicEnable: flag,
  autoCreateSubscriptionGroup: flag,
  defaultTopicQueueNums: count,
  traceTopicEnable: flag,

  storePathRootDir: path,
  storePathCommitLog: path,
  flushDiskType: keyword(["SYNC_FLUSH", "ASYNC_FLUSH"]),
  flushIntervalCommitLog: count,
  fileReservedTime: count,
  mappedFileSizeCommitLog: count,
  mappedFileSizeConsumeQueue: count,
  enableConsumeQueueExt: flag,
  mappedFileSizeConsumeQueueExt: count,
  maxHashSlotNum: count,
  maxIndexNum: count,
  maxMessageSize: count,
  messageDelayLevel: delays,

  aclEnable: flag,
  authenticationEnabled: flag,
  authorizationEnabled: flag,

  brokerId: keyword(["0"], NO_REPLICATION),
  brokerRole: keyword(["ASYNC_MASTER"], NO_REPLICATION),
  inSyncReplicas: keyword(["1"], NO_REPLICATION),
  minInSyncReplicas: keyword(["1"], NO_REPLICATION),
  enableDLegerCommitLog: mustBeOff(NO_REPLICATION),
  enableControllerMode: mustBeOff(NO_REPLICATION),
  duplicationEnable: mustBeOff(NO_REPLICATION),
  storeType: keyword(["DEFAULT"], OTHER_FORMAT),
  messageStorePlugIn: v.never(OTHER_FORMAT),
  readOnlyCommitLogStorePaths: v.never(OTHER_FORMAT),
  enableLmq: mustBeOff(OTHER_FORMAT),
  enableMultiDispatch: mustBeOff(OTHER_FORMAT),
};

type Key = keyof typeof VALUES;
type Conf = Partial<Resolved<typeof VALUES>>;

/** A key in another letter case still counts: to pass over `BrokerRole=SLAVE` would be unsafe. */
const KEYS = new Map(Object.keys(VALUES).map((key) => [key.toLowerCase(), key as Key]));

/** Throws an Error whose message names each bad line. */
export function parseBrokerConf(content: string, hasAccounts: boolean): BrokerConf {
  const entries = new Map<Key, { value: string; line: number }>();
  const ignored = new Set<string>();
  for (const node of new Properties(content).nodes) {
    if (node.type !== PropertiesNodeType.PROPERTY) continue;
    const [written, value, line] = [node.key.trim(), node.value.trim(), node.startingLineNumber];
    if (!/^[\w.-]+$/.test(written)) {
      throw new Error(`Line ${line}: ${quote(written)} is not a key. Write key=value lines, and save them as UTF-8.`);
    }
    const key = KEYS.get(written.toLowerCase());
    if (key === undefined) ignored.add(written);
    else if (value === "") entries.delete(key);
    else entries.set(key, { value, line });
  }

  const problem = (key: Key, remedy: string): string => {
    const { line, value } = entries.get(key)!;
    return `Line ${line}: ${key} is ${quote(value)}. ${remedy}`;
  };
  for (const [key, { value }] of entries) {
    if (!/^["']|\s#/.test(value)) continue;
    throw new Error(problem(key, "Write the bare value, with no quotes and no comment after it."));
  }
  const values = Object.fromEntries(Array.from(entries, ([key, { value }]) => [key, value]));
  const { output, issues } = v.safeParse(v.partial(v.object(VALUES)), values, { abortPipeEarly: true });
  const conf = output as Conf;
  const refused = issues?.map((issue) => problem(v.getDotPath(issue) as Key, issue.message));
  const problems = refused ?? conflicts(conf, hasAccounts).map((each) => problem(...each));
  if (problems.length > 0) throw new Error(problems.join("\n"));
  return { options: toOptions(conf), ignored: [...ignored] };
}

function conflicts(conf: Conf, hasAccounts: boolean): [key: Key, remedy: string][] {
  const found: [Key, string][] = [];
  for (const key of ["aclEnable", "authenticationEnabled", "authorizationEnabled"] as const) {
    if (conf[key] && !hasAccounts) found.push([key, "Jettison does not read RocketMQ's accounts. Give it its own."]);
  }
  const { storePathRootDir: root, storePathCommitLog: log } = conf;
  if (log !== undefined && (root === undefined || resolve(log) !== join(resolve(root), "commitlog"))) {
    const remedy = 'The log must be "commitlog" in storePathRootDir. Move or mount it there, and remove this line.';
    found.push(["storePathCommitLog", remedy]);
  }
  return found;
}

function toOptions(conf: Conf): BrokerOptions {
  const options: BrokerOptions = {
    clusterName: conf.brokerClusterName,
    // RocketMQ's default. Broadcast consumers keep their offsets by broker name, so it must not change.
    brokerName: conf.brokerName ?? hostname(),
    advertise: conf.brokerIP1,
    host: conf.bindAddress,
    port: conf.listenPort,
    namesrv: conf.namesrvAddr,
    registerIntervalMs: conf.registerNameServerPeriod,
    permission: conf.brokerPermission && PERMISSIONS[conf.brokerPermission],
    autoCreateTopics: conf.autoCreateTopicEnable,
    autoCreateGroups: conf.autoCreateSubscriptionGroup,
    autoCreateQueues: conf.defaultTopicQueueNums,
    traceTopic: conf.traceTopicEnable,
    dir: conf.storePathRootDir,
    flush: conf.flushDiskType && (conf.flushDiskType === "SYNC_FLUSH" ? "sync" : "async"),
    flushIntervalMs: conf.flushIntervalCommitLog,
    retentionMs: conf.fileReservedTime && conf.fileReservedTime * HOUR_MS,
    commitLogFileSize: conf.mappedFileSizeCommitLog,
    consumeQueueFileSize: conf.mappedFileSizeConsumeQueue,
    consumeQueueExt: conf.enableConsumeQueueExt,
    consumeQueueExtFileSize: conf.mappedFileSizeConsumeQueueExt,
    indexSlots: conf.maxHashSlotNum,
    indexEntries: conf.maxIndexNum,
    maxMessageBytes: conf.maxMessageSize,
    delayLevelsMs: conf.messageDelayLevel,
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
