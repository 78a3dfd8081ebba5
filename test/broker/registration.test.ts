import { expect, test } from "vitest";
import { ExtensionCode } from "../../src/remoting/extensions.js";
import { serve } from "../remoting/support.js";
import { Code, decodeBody, PATIENTLY, Peer, runBroker, runCluster, runNameServer } from "./support.js";

/** Stands in for a name server, and keeps the requests that it gets. */
async function mockNameServer(replies = {}) {
  const requests = [];
  const codes = [Code.REGISTER_BROKER, Code.UNREGISTER_BROKER, ExtensionCode.REGISTER_CHANGES];
  const handle = (request) => requests.push(request) && (replies[request.code]?.(request) ?? {});
  const handlers = Object.fromEntries(codes.map((code) => [code, handle]));
  const { address } = await serve({ handlers });
  const tables = () =>
    requests
      .filter(({ code }) => code === Code.REGISTER_BROKER)
      .map((request) => decodeBody(request).topicConfigSerializeWrapper);
  return { address, requests, tables };
}

test("every name server has the routes when the broker has started, and none when it has stopped", async () => {
  const nameServers = [await runNameServer(), await runNameServer()];
  const broker = await runBroker({ namesrv: nameServers.map(({ address }) => address).join(";") });
  const routes = nameServers.map((nameServer) => new Peer(nameServer));
  for (const peer of routes) expect(await peer.brokersOf("DefaultCluster")).toEqual(["broker-a"]);
  await broker.close();
  for (const peer of routes) await expect.poll(() => peer.brokersOf("DefaultCluster"), PATIENTLY).toEqual([]);
});

test("topics that the embedding program creates and widens are routed", async () => {
  const { store, routes } = await runCluster();
  await store.createTopic("refunds", { queues: 2 });
  await store.updateTopic("refunds", { queues: 3 });
  const route = () => routes.json(Code.GET_ROUTEINFO_BY_TOPIC, { topic: "refunds" });
  await expect.poll(route, PATIENTLY).toMatchObject({ queueDatas: [{ writeQueueNums: 3 }] });
});

test("a name server that was down during a deletion comes back with the other broker's route alone", async () => {
  const [steady, shaky] = [await runNameServer(), await runNameServer()];
  const namesrv = [steady.address, shaky.address];
  const [a, b] = [
    new Peer(await runBroker({ namesrv })),
    new Peer(await runBroker({ namesrv, brokerName: "broker-b" })),
  ];
  for (const peer of [a, b]) await peer.createTopic("orders");
  await shaky.close();
  await a.deleteTopic("orders");
  expect(await new Peer(steady).brokersOf("orders")).toEqual(["broker-b"]);

  const restored = new Peer(await runNameServer({ port: shaky.port }));
  await expect.poll(() => restored.brokersOf("DefaultCluster"), PATIENTLY).toEqual(["broker-a", "broker-b"]);
  expect(await restored.brokersOf("orders")).toEqual(["broker-b"]);
});

test("a deletion in one cluster leaves another's route and traffic alone", async () => {
  const { peer, routes, nameServer } = await runCluster();
  const other = new Peer(await runBroker({ namesrv: nameServer.address, clusterName: "B", brokerName: "broker-b" }));
  await other.send("orders", "kept");
  await peer.deleteTopic("orders");
  await routes.must(Code.DELETE_TOPIC_IN_NAMESRV, { topic: "orders", clusterName: "DefaultCluster" });
  expect(await routes.brokersOf("orders")).toEqual(["broker-b"]);
  expect((await other.pull("orders", 0)).bodies).toEqual(["kept"]);
});

test("deletions go to our name server as changes, and the whole table follows only if one is not applied", async () => {
  let applied = true;
  const nameServer = await mockNameServer({
    [Code.REGISTER_BROKER]: ({ fields }) => ({ fields: { jettisonSequence: fields.jettisonSequence } }),
    [ExtensionCode.REGISTER_CHANGES]: () => ({ body: Buffer.from(JSON.stringify({ applied })) }),
  });
  const peer = new Peer(await runBroker({ namesrv: nameServer.address, registerIntervalMs: 1e9 }));
  for (let index = 0; index < 20; index++)
    await peer.createTopic(`t${index}`).then(() => peer.deleteTopic(`t${index}`));
  await expect.poll(() => decodeBody(nameServer.requests.at(-1)), PATIENTLY).toMatchObject({ deleted: ["t19"] });
  expect(nameServer.tables()).toHaveLength(1);

  applied = false;
  await peer.createTopic("orders");
  await expect.poll(nameServer.tables, PATIENTLY).toMatchObject([{}, { topicConfigTable: { orders: {} } }]);
});

test("RocketMQ's name server gets a table with a new version for a creation, and nothing for a deletion", async () => {
  const nameServer = await mockNameServer();
  const options = { clusterName: "a.b", brokerName: "c.d", autoCreateTopics: false, registerIntervalMs: 1e9 };
  const broker = await runBroker({ namesrv: nameServer.address, ...options });
  const peer = new Peer(broker);
  await peer.createTopic("orders");
  await peer.deleteTopic("orders");
  await broker.close();

  const [first, second] = nameServer.tables();
  expect(Object.keys(first.topicConfigTable).length).toBeGreaterThan(1);
  expect(second.dataVersion.counter).toBeGreaterThan(first.dataVersion.counter);
  expect(nameServer.requests.map(({ code }) => code)).toEqual([103, 103, 104]);
});

test("the broker registers again and again", async () => {
  const nameServer = await mockNameServer();
  await runBroker({ namesrv: nameServer.address, registerIntervalMs: 10 });
  await expect.poll(() => nameServer.tables().length, PATIENTLY).toBeGreaterThan(3);
});

test("a name server that never answers holds up no start, creation, deletion or stop", async () => {
  const never = () => new Promise(() => {});
  const silent = await mockNameServer({ [Code.REGISTER_BROKER]: never, [Code.UNREGISTER_BROKER]: never });
  const nameServer = await runNameServer();
  const broker = await runBroker({ namesrv: [silent.address, nameServer.address] });
  const [peer, routes] = [new Peer(broker), new Peer(nameServer)];
  // A second's wait in each of these would run far past the test's time limit.
  for (let index = 0; index < 100; index++) await peer.createTopic("orders").then(() => peer.deleteTopic("orders"));
  await peer.createTopic("refunds");
  expect([await routes.brokersOf("orders"), await routes.brokersOf("refunds")]).toEqual([[], ["broker-a"]]);
  await broker.close();
});
