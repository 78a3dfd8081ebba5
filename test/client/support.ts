import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startBroker } from "../../src/serve/start-broker.js";
import { connect } from "../../src/client/connect.js";
import { startNameServer } from "../../src/namesrv/start-name-server.js";
import { closedAfterTest } from "../remoting/support.js";

/** Real name servers and brokers on free ports. `brokers` gives each one's own options, by name. */
export async function startCluster({ brokers: wanted = { a: {} }, nameServers: count = 1, accounts } = {}) {
  const root = mkdtempSync(join(tmpdir(), "jettison-client-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const startNs = async (port) => closedAfterTest(await startNameServer({ port, accounts }));
  const nameServers = await Promise.all(Array.from({ length: count }, () => startNs(0)));
  const namesrv = nameServers.map(({ address }) => address);
  const brokers = {};

  /** Also starts a stopped broker again, on its old store and port. */
  async function start(brokerName) {
    const options = { dir: join(root, brokerName), flush: "async", commitLogFileSize: 16 * 1024 * 1024 };
    const place = { brokerName, namesrv, accounts, port: brokers[brokerName]?.port ?? 0 };
    brokers[brokerName] = closedAfterTest(await startBroker({ ...options, ...place, ...wanted[brokerName] }));
  }
  for (const name of Object.keys(wanted)) await start(name);

  const newClient = async (options) => {
    return closedAfterTest(await connect({ namesrv, timeoutMs: 60_000, credentials: accounts?.[0], ...options }));
  };
  return { nameServers, startNs, brokers, start, newClient, client: await newClient() };
}

export const numbered = (count, prefix = "") => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
export const bodiesOf = (messages) => messages.map(({ body }) => body.toString());
export const send = (client, topic, bodies) => client.appendBatch(bodies.map((body) => ({ topic, body })));

export async function drain(client, options) {
  const messages = [];
  for await (const message of client.consume({ ...options, follow: false })) messages.push(message);
  return messages;
}

/** A loop that runs in the background. `ended` gives the error that it ends with, if any. */
export function follow(client, options) {
  const messages = [];
  const abort = new AbortController();
  const run = async () => {
    for await (const message of client.consume({ ...options, signal: abort.signal })) messages.push(message);
  };
  const ended = run().catch((error) => error);
  return { messages, ended, stop: () => (abort.abort(), ended) };
}
