import * as v from "valibot";
import { aWholeNumber, type Given, optionsOf, parseWith } from "../api/index.js";
import { every } from "../os/index.js";
import { DEFAULT_NAMESRV_PORT, LISTEN_OPTIONS, type Metric, RemotingServer } from "../remoting/index.js";
import { brokerHandlers } from "./broker-handlers.js";
import { KvConfigManager } from "./kv-config-manager.js";
import { routeHandlers, topicHandlers } from "./route-handlers.js";
import { RouteInfoManager } from "./route-info-manager.js";

const OPTIONS = {
  ...LISTEN_OPTIONS,
  /** How often to look for silent brokers. Default 10 s. */
  scanIntervalMs: v.optional(aWholeNumber(1), 10_000),
  /** How long a broker may be silent, unless it gives a time of its own. Default 120 s. */
  brokerTimeoutMs: v.optional(aWholeNumber(1), 120_000),
};

export type NameServerOptions = Given<typeof OPTIONS>;

export interface NameServer {
  /** `host:port`, for clients and brokers on this machine. */
  readonly address: string;
  readonly port: number;
  readonly metricsPort: number | undefined;
  /** Safe to call twice. */
  close(): Promise<void>;
  /** Closes it at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void>;
}

export async function startNameServer(options: NameServerOptions = {}): Promise<NameServer> {
  const settings = parseWith(optionsOf(OPTIONS), options);
  const { port = DEFAULT_NAMESRV_PORT, scanIntervalMs, clock, logger } = settings;
  const routes = new RouteInfoManager(clock, logger);
  const kv = new KvConfigManager();
  let stopping = false;

  const server = await RemotingServer.start({
    ...settings,
    port,
    handlers: { ...routeHandlers(routes), ...kv.handlers },
    adminHandlers: {
      ...brokerHandlers(routes, kv, settings),
      ...topicHandlers(routes, kv, logger),
      ...kv.adminHandlers,
    },
    onConnectionClosed: (connection) => {
      if (!stopping) routes.onChannelDestroy(connection);
    },
    monitoring: { metrics: routeMetrics(routes), health: () => ({ ok: !stopping, brokers: routes.brokerCount }) },
  });
  // After a pause of this process, timers run before sockets are read. Without the extra turn, brokers whose
  // registrations are waiting there would all look dead.
  const scans = every(clock, scanIntervalMs, () => void clock.nextTurn().then(() => routes.scanNotActiveBroker()));
  const { address, host, metricsPort } = server;
  logger.info({ host, port: server.port, metricsPort }, "The name server is listening");

  const close = (): Promise<void> => {
    stopping = true;
    scans.cancel();
    return server.close();
  };
  return { address, port: server.port, metricsPort, close, [Symbol.asyncDispose]: close };
}

function routeMetrics(routes: RouteInfoManager): Metric[] {
  return [
    { name: "namesrv_brokers", help: "Registered brokers", read: () => routes.brokerCount },
    { name: "namesrv_topics", help: "Topics that have a route", read: () => routes.topics.size },
    {
      name: "namesrv_removed_brokers_total",
      help: "Brokers that have left",
      label: "reason",
      read: () => Object.entries(routes.removed),
    },
  ];
}
