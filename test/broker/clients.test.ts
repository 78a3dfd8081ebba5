import { expect, test } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import { openStore } from "../../src/store/open-store.js";
import {
  Answer,
  closedAfterTest,
  Code,
  decodeBody,
  PATIENTLY,
  Peer,
  runBroker,
  runCluster,
  scratchDir,
  SMALL_FILES,
} from "./support.js";

const GROUP = { consumerGroup: "billing" };
const QUEUE = { brokerName: "broker-a", queueId: 0, topic: "orders" };

async function members(peer) {
  const response = await peer.ask(Code.GET_CONSUMER_LIST_BY_GROUP, GROUP);
  return response.code === 0 ? decodeBody(response).consumerIdList : [];
}

async function lock(peer, clientId, queue = QUEUE) {
  return (await peer.json(Code.LOCK_BATCH_MQ, {}, { ...GROUP, clientId, mqSet: [queue] })).lockOKMQSet;
}

async function brokerWithClock() {
  const clock = new SimulatedClock();
  const store = closedAfterTest(await openStore({ dir: scratchDir(), ...SMALL_FILES }));
  await store.createTopic("orders", { queues: 1 });
  const broker = await runBroker({ store, clock, limits: { idleTimeoutMs: 1e9 } });
  return { clock, peer: new Peer(broker), broker };
}

test("a first heartbeat creates the group and routes its retry topic", async () => {
  const { peer, routes } = await runCluster();
  await peer.heartbeat("one", { orders: "*" });
  expect(await routes.brokersOf("%RETRY%billing")).toEqual(["broker-a"]);
  expect(await peer.json(Code.GET_SUBSCRIPTIONGROUP_CONFIG, { group: "billing" })).toMatchObject({ retryMaxTimes: 16 });
});

test("members hear of each change of members or topics, and of nothing else", async () => {
  const { peer, broker } = await runCluster();
  const [second, third] = [new Peer(broker), new Peer(broker)];
  const noticesAfter = async (change) => {
    peer.notices.length = 0;
    await change();
    await peer.caughtUp();
    return peer.notices;
  };
  await peer.heartbeat("one", { orders: "*" });
  expect(await noticesAfter(() => second.heartbeat("two", { orders: "*" }))).toEqual(["billing"]);
  expect(await noticesAfter(() => second.heartbeat("two", { orders: { subVersion: 2 } }))).toEqual([]);
  expect(await noticesAfter(() => second.heartbeat("two", { orders: "*", refunds: "*" }))).toEqual(["billing"]);
  await third.heartbeat("three", { orders: "*" });
  expect(await members(peer)).toEqual(["one", "two", "three"]);

  expect(await noticesAfter(() => second.must(Code.UNREGISTER_CLIENT, { clientID: "two", ...GROUP }))).toEqual([
    "billing",
  ]);
  await third.client.close();
  await expect.poll(() => peer.notices, PATIENTLY).toHaveLength(2);
  expect(await members(peer)).toEqual(["one"]);
});

test("a client with an old and a new connection is one member, also when the old one closes", async () => {
  const { peer, broker } = await runCluster();
  const old = new Peer(broker);
  await old.heartbeat("one", { orders: "*" });
  await peer.heartbeat("one", { orders: "*" });
  expect(await members(peer)).toEqual(["one"]);
  await old.client.close();
  expect(await members(peer)).toEqual(["one"]);
});

test("a member whose heartbeats stop leaves after two minutes", async () => {
  const { clock, peer } = await brokerWithClock();
  await peer.heartbeat("one", { orders: "*" });
  await clock.advance(110_000);
  expect(await members(peer)).toEqual(["one"]);
  await clock.advance(25_000);
  expect(await members(peer)).toEqual([]);
});

test("a queue has one holder, until that unlocks it or stops renewing", async () => {
  const { clock, peer, broker } = await brokerWithClock();
  const holder = new Peer(broker);
  expect(await lock(holder, "one")).toEqual([QUEUE]);
  await peer.must(Code.UNLOCK_BATCH_MQ, {}, { ...GROUP, clientId: "two", mqSet: [QUEUE] });
  await clock.advance(50_000);
  expect(await lock(holder, "one")).toEqual([QUEUE]);
  await holder.client.close();
  await clock.advance(50_000);
  expect(await lock(peer, "two")).toEqual([]);
  await clock.advance(10_001);
  expect(await lock(peer, "two")).toEqual([QUEUE]);
  await peer.must(Code.UNLOCK_BATCH_MQ, {}, { ...GROUP, clientId: "two", mqSet: [QUEUE] });
  expect(await lock(peer, "one")).toEqual([QUEUE]);
  expect(await lock(peer, "one", { ...QUEUE, queueId: 9 })).toEqual([]);
});

test("an operator sees who is connected, and can ask a consumer about itself", async () => {
  const { peer, broker } = await runCluster();
  expect((await peer.ask(Code.GET_CONSUMER_CONNECTION_LIST, GROUP)).code).toBe(Answer.CONSUMER_NOT_ONLINE);
  const echo = (request) => ({ body: Buffer.from(JSON.stringify(request.fields)) });
  const consumer = new Peer(broker, { handlers: { [Code.GET_CONSUMER_RUNNING_INFO]: echo } });
  await consumer.heartbeat("one", { orders: "TagA" });

  const subscription = { subString: "TagA", tagsSet: ["TagA"], codeSet: [0x27a807] };
  expect(await peer.json(Code.GET_CONSUMER_CONNECTION_LIST, GROUP)).toMatchObject({
    connectionSet: [{ clientId: "one", clientAddr: expect.stringMatching(/^127\.0\.0\.1:\d+$/) }],
    subscriptionTable: { orders: subscription },
    messageModel: "CLUSTERING",
  });
  const asked = await peer.json(Code.QUERY_SUBSCRIPTION_BY_CONSUMER, { group: "billing", topic: "orders" });
  expect(asked.subscriptionData).toMatchObject(subscription);
  const producers = await peer.json(Code.GET_PRODUCER_CONNECTION_LIST, { producerGroup: "producers" });
  expect(producers.connectionSet).toMatchObject([{ clientId: "one" }]);

  const question = { ...GROUP, clientId: "one", jstackEnable: "true" };
  expect(await peer.json(Code.GET_CONSUMER_RUNNING_INFO, { ...question, Signature: "secret" })).toEqual(question);
  expect((await peer.ask(Code.GET_CONSUMER_RUNNING_INFO, { ...GROUP, clientId: "two" })).code).toBe(206);
});
