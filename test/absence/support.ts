import { expect, vi } from "vitest";
import { connect } from "../../src/client/connect.js";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { startNameServer } from "../../src/namesrv/start-name-server.js";
import { startBroker } from "../../src/serve/start-broker.js";
import { closedAfterTest, Peer } from "../broker/support.js";
import { SMALL } from "../support/stores.js";

export const DAY = { graceMs: 86_400_000 };
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });
export const statusesOf = ({ outcomes }) =>
  Object.fromEntries(outcomes.flatMap(({ brokerName, status }) => (brokerName ? [[brokerName, status]] : [])));

/** A server on a simulated disk, which can stop and start again on its port. */
function machine(startOn) {
  return {
    disk: new SimulatedDisk({ seed: 1 }),
    server: undefined,
    async start(options = {}) {
      const place = { disk: this.disk, port: this.server?.port ?? 0 };
      this.server = closedAfterTest(await startOn({ ...place, ...options }));
    },
    stop() {
      return this.server.close();
    },
    /** What it writes while it stops is lost with the rest. */
    async losePower() {
      const image = this.disk.afterPowerLoss();
      await this.stop().catch(() => {});
      this.disk = image;
    },
  };
}

export function brokerMachine(defaults) {
  const start = (options) => startBroker({ dir: "/store", ...SMALL, reserveBytes: 65_536, ...defaults, ...options });
  return Object.assign(machine(start), {
    /** Undefined if it serves no such topic. */
    bodies(topic = "t") {
      const { store } = this.server;
      return (
        store.topicInfo(topic) &&
        store.read({ topic, queueId: 0, offset: 0, max: 100 }).messages.map(({ body }) => String(body))
      );
    },
    holds(text) {
      const has = (path) =>
        this.disk.stat(path).isDirectory
          ? this.disk.list(path).some(({ name }) => has(`${path}/${name}`))
          : this.disk.readFile(path).includes(text);
      return has("/store/commitlog");
    },
  });
}

/** The brokers `a` and `b`, each with the topic "t" and the message "old-secret" in it. */
export async function startCluster({ nameServers: count = 1, nameServer = {}, broker = {}, names = ["a", "b"] } = {}) {
  const nameServers = Array.from({ length: count }, () =>
    machine((options) => startNameServer({ dir: "/namesrv", ...nameServer, ...options })),
  );
  for (const one of nameServers) await one.start();
  const namesrv = nameServers.map(({ server }) => server.address);
  const brokers = Object.fromEntries(
    names.map((name) => [name, brokerMachine({ brokerName: name, namesrv, ...broker })]),
  );
  for (const one of Object.values(brokers)) await one.start();
  const newClient = async (options) =>
    closedAfterTest(await connect({ namesrv, timeoutMs: 60_000, credentials: broker.accounts?.[0], ...options }));
  const client = await newClient();
  await client.createTopic("t", { queues: 1 });
  for (const { server } of Object.values(brokers))
    await server.store.append({ topic: "t", body: "old-secret", keys: ["k"] });

  const pending = () => client.listPendingRemovals({ onFailure() {} });
  return {
    ...{ ...brokers, nameServers, ns: nameServers[0], namesrv, client, newClient, pending },
    settled: () => eventually(async () => expect(await pending()).toEqual([])),
    refused: (why) =>
      eventually(async () => expect(await pending()).toMatchObject([{ problem: expect.stringMatching(why) }])),
    /** Waits until that name server has routes to these brokers. */
    async registered({ server }, wanted) {
      const peer = new Peer(server);
      await eventually(async () => expect(Object.keys((await peer.json(106)).brokerAddrTable).sort()).toEqual(wanted));
    },
  };
}
