import { once } from "node:events";
import { resolve } from "node:path";
import { pino } from "pino";
import type { Logger } from "../api/index.js";
import type { NameServer, NameServerOptions } from "../namesrv/index.js";
import type { ListenOptions } from "../remoting/index.js";
import type { BrokerOptions } from "../serve/index.js";
import { credentialsFromEnvironment, namesrvFromEnvironment } from "./environment.js";
import { interruption } from "./exit.js";
import { DEFAULT_DIR, type StoreFlags } from "./options.js";
import { harmless, print, toJson } from "./output.js";

interface ListenFlags {
  host?: string;
  port?: number;
  accounts?: string;
  allowAnonymous?: boolean;
  metricsPort?: number;
  logLevel: string;
  json?: boolean;
}

interface BrokerFlags extends ListenFlags, StoreFlags {
  config?: string;
  namesrv?: string;
  namesrvPort?: number;
  advertise?: string;
  cluster?: string;
  brokerName?: string;
  flush?: "sync" | "async";
  retention?: number | "off";
  retentionBytes?: number;
  eraseRate?: number;
  autoCreate: boolean;
  autoCreateBlock?: number | "off";
}

interface Server {
  close(): Promise<void>;
}

/** Where the servers are, for whoever started them. */
interface Ready {
  namesrv?: string;
  broker?: string;
  dir?: string;
  metricsPort?: number | undefined;
}

type Listen = ListenOptions & { logger: Logger };

export function runNameServer(
  flags: ListenFlags & Pick<NameServerOptions, "scanIntervalMs" | "brokerTimeoutMs">,
): Promise<void> {
  return run(flags, async (listen, started) => {
    const { scanIntervalMs, brokerTimeoutMs } = flags;
    const { address, metricsPort } = await startNameServer({ ...listen, scanIntervalMs, brokerTimeoutMs }, started);
    return { namesrv: address, metricsPort };
  });
}

export function runBroker(flags: BrokerFlags): Promise<void> {
  return run(flags, async (listen, started) => {
    const options = await brokerOptions(flags, listen);
    return startBroker({ ...options, namesrv: options.namesrv ?? namesrvFromEnvironment() }, started);
  });
}

export function runBoth(flags: BrokerFlags): Promise<void> {
  return run(flags, async (listen, started) => {
    const options = await brokerOptions(flags, listen);
    if (options.namesrv !== undefined) {
      listen.logger.warn({ keys: ["namesrvAddr"] }, "`serve` uses its own name server. To join others, run `broker`");
    }
    const own = { ...listen, host: options.host, port: flags.namesrvPort, metricsPort: undefined };
    const { address } = await startNameServer(own, started);
    return { namesrv: address, ...(await startBroker({ ...options, namesrv: address }, started)) };
  });
}

/** Starts the servers, prints one line when they are ready, and stops them in reverse order on a signal or a failure. */
async function run(flags: ListenFlags, start: (listen: Listen, started: Server[]) => Promise<Ready>): Promise<void> {
  const signal = interruption();
  const destination = pino.destination({ dest: process.stderr.fd, sync: true });
  // A log that cannot be written, on a full disk say, must not stop a broker.
  destination.on("error", () => {});
  const logger = pino({ level: flags.logLevel, hooks: { streamWrite: harmless } }, destination);
  const { host, port, allowAnonymous, metricsPort } = flags;
  const accounts =
    flags.accounts === undefined
      ? undefined
      : await (await import("../remoting/index.js")).readAccountsFile(flags.accounts);
  const started: Server[] = [];
  try {
    const ready = await start({ host, port, accounts, allowAnonymous, metricsPort, logger }, started);
    print(flags.json ? toJson(ready) : describeReady(ready));
    if (!signal.aborted) await once(signal, "abort");
    logger.info({ signal: signal.reason as string }, "Stopping");
  } finally {
    await closeAll(started);
  }
  logger.info({}, "Stopped");
}

async function closeAll(started: Server[]): Promise<void> {
  try {
    await started.pop()?.close();
  } finally {
    if (started.length > 0) await closeAll(started);
  }
}

function describeReady({ namesrv, broker, dir, metricsPort }: Ready): string {
  const parts = { "name server": namesrv, broker, store: dir, "metrics port": metricsPort };
  const given = Object.entries(parts).filter(([, value]) => value !== undefined);
  return `Jettison is ready: ${given.map((part) => part.join(" ")).join(", ")}`;
}

async function startNameServer(options: NameServerOptions, started: Server[]): Promise<NameServer> {
  const server = await (await import("../namesrv/index.js")).startNameServer(options);
  started.push(server);
  return server;
}

async function startBroker(options: BrokerOptions, started: Server[]): Promise<Ready> {
  const dir = resolve(options.dir ?? DEFAULT_DIR);
  const broker = await (await import("../serve/index.js")).startBroker({ ...options, dir });
  started.push(broker);
  return { broker: broker.address, dir, metricsPort: broker.metricsPort };
}

/** The flags, laid over the file. */
async function brokerOptions(flags: BrokerFlags, listen: Listen): Promise<BrokerOptions> {
  const { dir, mapper, namesrv, advertise, brokerName, flush, retention, retentionBytes, autoCreateBlock } = flags;
  const fromFlags: BrokerOptions = {
    ...listen,
    ...{ dir, mapper, namesrv, advertise, brokerName, flush, retentionBytes },
    namesrvCredentials: credentialsFromEnvironment(),
    clusterName: flags.cluster,
    retentionMs: retention === "off" ? null : retention,
    eraseBytesPerSecond: flags.eraseRate,
    autoCreateTopics: flags.autoCreate ? undefined : false,
    autoCreateBlockMs: autoCreateBlock === "off" ? 0 : autoCreateBlock,
  };
  if (flags.config === undefined) return fromFlags;
  const { readBrokerConf } = await import("../serve/index.js");
  const { options, ignored } = await readBrokerConf(flags.config, { hasAccounts: listen.accounts !== undefined });
  if (ignored.length > 0) listen.logger.warn({ file: flags.config, keys: ignored }, "These keys have no effect");
  return { ...options, ...Object.fromEntries(Object.entries(fromFlags).filter(([, value]) => value !== undefined)) };
}
