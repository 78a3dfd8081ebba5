// RocketMQ's wire protocol: frames, headers, signing. Owns the connections.
export { readAccountsFile } from "./accounts.js";
export { DEFAULT_NAMESRV_PORT, formatAddress, parseAddress, parseNameServers } from "./address.js";
export * from "./bodies.js";
export { clientClosed, RemotingClient } from "./client.js";
export { PROTOCOL_VERSION, PROTOCOL_VERSION_NAME, PullFlag, RequestCode, ResponseCode } from "./codes.js";
export { type Command, ONEWAY_FLAG, type OutgoingFields, type Reply, type Request } from "./command.js";
export { Connection, type Handler, type Handlers } from "./connection.js";
export * from "./extensions.js";
export * from "./fields.js";
export { DEFAULT_MAX_FRAME_BYTES } from "./frames/frame.js";
export { LOOPBACK_HOST } from "./listen.js";
export type { Metric, MonitoringSource } from "./monitoring.js";
export { NameServerLink, type TopicSource } from "./name-server-link.js";
export * from "./registration.js";
export { expectSuccess, RemotingError, responseError } from "./remote-errors.js";
export { LISTEN_OPTIONS, type ListenOptions, type ListenSettings } from "./server-options.js";
export { describeCaller, RemotingServer } from "./server.js";
export type { Credentials } from "./signing.js";
