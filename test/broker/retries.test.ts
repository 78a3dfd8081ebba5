import { expect, test } from "vitest";
import { Answer, Code, Peer, runBroker, runCluster, SHORT_DELAYS } from "./support.js";

const RETRY = "%RETRY%billing";
const DEAD_LETTERS = "%DLQ%billing";
const WAIT = { holdMs: 20_000 };

async function clusterWithMessage(options = {}) {
  const cluster = await runCluster({ ...SHORT_DELAYS, ...options });
  await cluster.peer.heartbeat("one", { orders: "*" });
  await cluster.peer.send("orders", "paid", { TAGS: "card", UNIQ_KEY: "u-1" });
  const [message] = (await cluster.peer.pull("orders", 0)).messages;
  return { ...cluster, message };
}

/** What Java's client does when a send-back fails, and an orderly consumer always. */
function resend(peer, message, fields = {}) {
  const origin = message.properties.ORIGIN_MESSAGE_ID ?? message.properties.UNIQ_KEY ?? message.msgId;
  const properties = { ...message.properties, ORIGIN_MESSAGE_ID: origin, RETRY_TOPIC: "orders", DELAY: "3" };
  return peer.send(RETRY, message.body, properties, { j: message.reconsumeTimes + 1, ...fields });
}

async function expectBothFormsDropped({ peer, store }, message) {
  const before = store.stats().appendedMessages;
  expect((await peer.sendBack(message)).code).toBe(0);
  expect((await peer.sendBack(message, { delayLevel: -1 })).code).toBe(0);
  expect(await resend(peer, message)).toMatchObject({ code: 0, fields: { queueId: "0", queueOffset: "0" } });
  expect((await resend(peer, message, { l: 0 })).code).toBe(0);
  expect(store.stats().appendedMessages).toBe(before);
}

test("a message that is sent back returns with longer delays, and then becomes a dead letter", async () => {
  const { peer, routes, message } = await clusterWithMessage();
  let latest = message;
  for (const round of [0, 1]) {
    await peer.sendBack(latest, { maxReconsumeTimes: 2 });
    [latest] = (await peer.pull(RETRY, round, WAIT)).messages;
    expect(latest).toMatchObject({
      ...{ body: Buffer.from("paid"), tag: "card", reconsumeTimes: round + 1, bornHost: message.bornHost },
      properties: { RETRY_TOPIC: "orders", ORIGIN_MESSAGE_ID: message.msgId },
    });
  }
  const parked = async (queueId) => (await peer.pull("SCHEDULE_TOPIC_XXXX", 0, { queueId })).messages.length;
  expect([await parked(2), await parked(3), await parked(4)]).toEqual([1, 1, 0]);

  await peer.sendBack(latest, { maxReconsumeTimes: 2 });
  expect((await peer.pull(DEAD_LETTERS, 0)).messages).toMatchObject([{ reconsumeTimes: 3, tag: "card" }]);
  expect(await routes.brokersOf(DEAD_LETTERS)).toEqual(["broker-a"]);
});

test("a send-back that names no message is refused", async () => {
  const { peer, message } = await clusterWithMessage();
  expect((await peer.sendBack({ physicalOffset: message.physicalOffset + 1 })).code).toBe(Answer.SYSTEM_ERROR);
});

test("a message sent whole to the retry topic returns, unless it is past its count or its consumer is orderly", async () => {
  const { peer, message } = await clusterWithMessage();
  await resend(peer, message);
  expect((await peer.pull(RETRY, 0, WAIT)).messages).toMatchObject([{ reconsumeTimes: 1 }]);
  await resend(peer, message, { l: 0 });
  const mqSet = [{ brokerName: "broker-a", topic: "orders", queueId: 0 }];
  await peer.must(Code.LOCK_BATCH_MQ, {}, { consumerGroup: "billing", clientId: "one", mqSet });
  await resend(peer, message);
  expect((await peer.pull(DEAD_LETTERS, 0)).bodies).toEqual(["paid", "paid"]);
});

test("retries and dead letters go with their topic, and those of other topics stay", async () => {
  const { peer, message } = await clusterWithMessage();
  await peer.send("refunds", "other");
  const [other] = (await peer.pull("refunds", 0)).messages;
  for (const delayLevel of [-1, 1]) for (const failed of [message, other]) await peer.sendBack(failed, { delayLevel });
  await peer.pull(RETRY, 0, WAIT);
  await peer.deleteTopic("orders");
  await peer.createTopic("orders");

  const newcomer = { consumerGroup: "audit", ...WAIT };
  const { minOffset } = (await peer.pull(RETRY, 0, { consumerGroup: "audit" })).fields;
  expect((await peer.pull(RETRY, minOffset, newcomer)).bodies).toEqual(["other"]);
  expect((await peer.pull(DEAD_LETTERS, 0, newcomer)).bodies).toEqual(["other"]);
});

test.each([
  ["deleted", (store) => store.deleteTopic("orders")],
  ["erased", async (store) => (await store.deleteTopic("orders", { erase: true })).reclaimed],
  ["deleted and created again", (store) => store.deleteTopic("orders").then(() => store.createTopic("orders"))],
  ["purged", (store) => store.purgeTopic("orders")],
])("a message whose topic was %s is acknowledged and not copied, first time or retry", async (_, remove) => {
  const cluster = await clusterWithMessage();
  await cluster.peer.sendBack(cluster.message);
  const [retry] = (await cluster.peer.pull(RETRY, 0, WAIT)).messages;
  await remove(cluster.store);
  await expectBothFormsDropped(cluster, cluster.message);
  await expectBothFormsDropped(cluster, retry);
});

test.each([
  ["deletion", (peer) => peer.deleteTopic("orders")],
  ["purge", (peer) => peer.extension("PURGE_TOPIC", { topic: "orders" })],
])("send-backs that race with a %s leave no copy that can be read", async (_, remove) => {
  const { peer, store, message } = await clusterWithMessage();
  await peer.createTopic(DEAD_LETTERS);
  let removed = false;
  const keepGivingUp = async (giveUp) => {
    while (!removed) expect((await giveUp()).code).toBe(0);
  };
  await Promise.all([
    keepGivingUp(() => peer.sendBack(message, { delayLevel: -1 })),
    remove(peer).then(() => (removed = true)),
    keepGivingUp(() => resend(peer, message, { l: 0 })),
  ]);
  expect(store.read({ topic: DEAD_LETTERS, queueId: 0 }).messages).toEqual([]);
});

test("a message that is sent back during a deletion which is then refused is not lost", async () => {
  const { peer, store, message } = await clusterWithMessage();
  await peer.createTopic(DEAD_LETTERS);
  // These keep the deletion waiting in line, behind the change that will make it fail.
  const ahead = Array.from({ length: 30 }, () => store.purgeTopic(RETRY));
  const protecting = store.updateTopic("orders", { protected: true });
  const deletion = store.deleteTopic("orders").catch((error) => error.code);
  await Promise.all([
    peer.sendBack(message, { delayLevel: -1 }),
    resend(peer, message, { l: 0 }),
    protecting,
    ...ahead,
  ]);
  expect(await deletion).toBe("TOPIC_PROTECTED");
  expect((await peer.pull(DEAD_LETTERS, 0)).bodies).toEqual(["paid", "paid"]);
});

test("messages of a topic's new life are retried, with or without a unique key", async () => {
  const { peer, store } = await clusterWithMessage();
  await peer.deleteTopic("orders");
  await peer.createTopic("orders");
  await peer.send("orders", "keyed", { UNIQ_KEY: "u-2" });
  await store.append({ topic: "orders", body: "bare" });
  for (const message of (await peer.pull("orders", 0)).messages) await resend(peer, message, { l: 0 });
  expect((await peer.pull(DEAD_LETTERS, 0)).bodies).toEqual(["keyed", "bare"]);
});

test("a message of a broker that still has the topic is kept by one that has deleted it", async () => {
  const { peer, nameServer } = await clusterWithMessage();
  const other = new Peer(await runBroker({ namesrv: nameServer.address, brokerName: "broker-b" }));
  await other.send("orders", "theirs", { UNIQ_KEY: "u-9" });
  const [message] = (await other.pull("orders", 0)).messages;
  await peer.deleteTopic("orders");
  await resend(peer, message);
  expect((await peer.pull(RETRY, 0, WAIT)).bodies).toEqual(["theirs"]);
});

test("a purged message is not taken for an expired one once packing has dropped its log file", async () => {
  const { message, ...cluster } = await clusterWithMessage();
  await cluster.peer.send("orders", "large".repeat(200));
  await cluster.store.purgeTopic("orders");
  await cluster.store.compact();
  expect(cluster.store.stats().commitLog.minOffset).toBeGreaterThan(0);
  const { appendedMessages } = cluster.store.stats();
  expect((await cluster.peer.sendBack(message, { originTopic: "orders" })).code).toBe(0);
  expect((await resend(cluster.peer, message)).code).toBe(0);
  expect(cluster.store.stats().appendedMessages).toBe(appendedMessages);
});
