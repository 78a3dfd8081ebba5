import type { Broker, BrokerOptions } from "./serve/start-broker.js";
import type { Client } from "./client/client.js";
import type { ConnectOptions } from "./client/types.js";
import type { NameServer, NameServerOptions } from "./namesrv/start-name-server.js";

export { type ErrorCode, JettisonError } from "./api/errors.js";
export { decompressBody } from "./format/compression.js";
export type { AppendResult, Message, MessageInput } from "./api/message.js";
export type { Logger } from "./api/logger.js";
export type { Hold } from "./mapped/mapped-file.js";
export type * from "./store/inspection-types.js";
export { openStore } from "./store/open-store.js";
export type { StoreOptions } from "./store/options.js";
export { repairStore } from "./store/repair.js";
export type { Store } from "./store/store.js";
export type * from "./api/types.js";
export { verifyStore } from "./store/verify.js";
export type { Broker, BrokerOptions, Client, ConnectOptions, NameServer, NameServerOptions };

// A program that only embeds the store never loads the code for the network.

export async function startBroker(options: BrokerOptions): Promise<Broker> {
  return (await import("./serve/start-broker.js")).startBroker(options);
}

export async function startNameServer(options?: NameServerOptions): Promise<NameServer> {
  return (await import("./namesrv/start-name-server.js")).startNameServer(options);
}

export async function connect(options: ConnectOptions): Promise<Client> {
  return (await import("./client/connect.js")).connect(options);
}
