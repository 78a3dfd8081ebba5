import type { Client, ConnectOptions } from "./client/index.js";
import type { NameServer, NameServerOptions } from "./namesrv/index.js";
import type { Broker, BrokerOptions } from "./serve/index.js";

export { type ErrorCode, JettisonError } from "./api/index.js";
export { decompressBody } from "./format/index.js";
export type { AppendResult, Message, MessageInput } from "./api/index.js";
export type { Logger } from "./api/index.js";
export type { Hold } from "./mapped/index.js";
export type { Fault, RepairReport, VerifyReport } from "./api/index.js";
export type { InspectOptions, RepairOptions } from "./store/index.js";
export { openStore } from "./store/index.js";
export type { StoreOptions } from "./store/index.js";
export { repairStore } from "./store/index.js";
export type { Store } from "./store/index.js";
export type {
  ConsumeOptions,
  CreateTopicOptions,
  DataVersionValue,
  DeleteOptions,
  DeleteResult,
  GroupInfo,
  HistoryEntry,
  KeyQuery,
  PurgeResult,
  QueueAddress,
  QueueInfo,
  ReadOptions,
  ReadResult,
  Reclaimed,
  RecoveryReport,
  StoreStats,
  TopicInfo,
  TopicSettings,
  TopicSummary,
  UnusedTopic,
} from "./api/index.js";
export { verifyStore } from "./store/index.js";
export type { Broker, BrokerOptions, Client, ConnectOptions, NameServer, NameServerOptions };

// A program that only embeds the store never loads the code for the network.

export async function startBroker(options: BrokerOptions): Promise<Broker> {
  return (await import("./serve/index.js")).startBroker(options);
}

export async function startNameServer(options?: NameServerOptions): Promise<NameServer> {
  return (await import("./namesrv/index.js")).startNameServer(options);
}

export async function connect(options: ConnectOptions): Promise<Client> {
  return (await import("./client/index.js")).connect(options);
}
