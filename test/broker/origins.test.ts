// Whose copy a retry or a dead letter is, whatever the client says, and whatever room its properties leave.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { EmbeddedStore } from "../../src/store/index.js";
import { bodiesOf, filesContaining, reopen, storeWith } from "../support/stores.js";
import { Peer, runBroker, runCluster, SHORT_DELAYS } from "./support.js";

const WAIT = { holdMs: 20_000 };
const SECRET = "s3cr3t";

/** What Java's client does when a send-back fails, and an orderly consumer always. */
function resend(peer, message, { group = "billing", topic = message.topic, isGivenUp = true } = {}) {
  const { ORIGIN_MESSAGE_ID, UNIQ_KEY } = message.properties;
  const properties = {
    ...{ UNIQ_KEY: "added by the client", ...message.properties, RETRY_TOPIC: topic, DELAY: "3" },
    ...{ MIN_OFFSET: "0", MAX_OFFSET: "1", CONSUME_START_TIME: "1", RECONSUME_TIME: "1", MAX_RECONSUME_TIMES: "16" },
    ORIGIN_MESSAGE_ID: ORIGIN_MESSAGE_ID ?? UNIQ_KEY ?? message.msgId,
  };
  return peer.send(`%RETRY%${group}`, message.body, properties, {
    j: message.reconsumeTimes + 1,
    l: isGivenUp ? 0 : 16,
  });
}

const FORMS = {
  "by its place": (peer, message, { group = "billing", topic = message.topic, isGivenUp = true } = {}) =>
    peer.sendBack(message, { group, originTopic: topic, delayLevel: isGivenUp ? -1 : 0 }),
  whole: resend,
};

async function stored({ store }, topic, input) {
  await store.createTopic(topic, { queues: 1 });
  return store.queryById((await store.append({ topic, body: SECRET, ...input })).msgId);
}

async function expectErasedWith({ store }, topic, deadLetters) {
  expect(bodiesOf(store, deadLetters)).toContain(SECRET);
  await (
    await store.deleteTopic(topic, { erase: true })
  ).reclaimed;
  expect([bodiesOf(store, deadLetters), filesContaining(store.dir, SECRET)]).toEqual([[], []]);
}

const SMALL_LOG = { ...SHORT_DELAYS, commitLogFileSize: 1024 * 1024 };
const keyed = [
  ["with a unique key", (key) => ({ UNIQ_KEY: key })],
  ["without one", () => ({})],
];

describe.each(Object.entries(FORMS))("a message that is sent back %s", (_, sendBack) => {
  test.each(keyed)("by a consumer with a namespace belongs to its own topic, %s", async (_, keyOf) => {
    const cluster = await runCluster(SMALL_LOG);
    const { peer, store } = cluster;
    const message = await stored(cluster, "prod%orders", { properties: keyOf("u") });
    await store.deleteTopic("orders");
    expect((await sendBack(peer, message, { group: "prod%billing", topic: "orders" })).code).toBe(0);
    await store.createTopic("orders");
    await store.deleteTopic("orders");
    await expectErasedWith(cluster, "prod%orders", "%DLQ%prod%billing");
  });

  test("by a group that only has a percent sign in its name belongs to the plain topic", async () => {
    const cluster = await runCluster(SMALL_LOG);
    await cluster.store.createTopic("prod%orders");
    await sendBack(cluster.peer, await stored(cluster, "orders"), { group: "prod%billing" });
    await cluster.store.deleteTopic("prod%orders");
    await expectErasedWith(cluster, "orders", "%DLQ%prod%billing");
  });

  test.each(keyed)("after it was forwarded belongs to the topic that it was forwarded to, %s", async (_, keyOf) => {
    const cluster = await runCluster(SMALL_LOG);
    const { peer, store } = cluster;
    await peer.sendBack(await stored(cluster, "orders", { body: "first", properties: keyOf("u") }));
    const [{ properties }] = (await peer.pull("%RETRY%billing", 0, WAIT)).messages;
    await store.createTopic("audit", { queues: 1 });
    await store.purgeTopic("audit");
    const forwarded = await stored(cluster, "audit", { properties });
    await sendBack(peer, forwarded);
    await store.deleteTopic("orders");
    await sendBack(peer, forwarded);
    expect(bodiesOf(store, "%DLQ%billing")).toHaveLength(2);
    await expectErasedWith(cluster, "audit", "%DLQ%billing");
  });

  test.each(keyed)("is kept although its original has expired, %s", async (_, keyOf) => {
    const cluster = await runCluster(SMALL_LOG);
    const { peer, store } = cluster;
    await store.purgeTopic("orders");
    await peer.sendBack(await stored(cluster, "orders", { properties: keyOf("u") }));
    const [retry] = (await peer.pull("%RETRY%billing", 0, WAIT)).messages;
    await store.updateTopic("orders", { retentionMs: 1 });
    await vi.waitFor(() => expect(bodiesOf(store, "orders")).toEqual([]), 20_000);
    await sendBack(peer, retry, { topic: "orders" });
    await expectErasedWith(cluster, "orders", "%DLQ%billing");
  });

  test.each([32_600, 32_700, 32_747])("with %i bytes of properties is retried, given up and erased", async (bytes) => {
    const cluster = await runCluster(SMALL_LOG);
    const { peer, store } = cluster;
    const properties = { note: "é".repeat(100) + "n".repeat(bytes - "note".length - 202) };
    let message = await stored(cluster, "orders", { properties });
    for (const round of [0, 1]) {
      const topic = message.properties.RETRY_TOPIC ?? message.topic;
      expect((await sendBack(peer, message, { topic, isGivenUp: false })).code).toBe(0);
      [message] = (await peer.pull("%RETRY%billing", round, WAIT)).messages;
      expect(message).toMatchObject({ body: Buffer.from(SECRET), properties, sysFlag: 0, reconsumeTimes: round + 1 });
    }
    expect(store.topicInfo("SCHEDULE_TOPIC_XXXX").messages).toBe(2);
    expect((await sendBack(peer, message, { topic: message.properties.RETRY_TOPIC ?? message.topic })).code).toBe(0);
    expect((await peer.pull("%DLQ%billing", 0)).messages).toMatchObject([{ properties }]);
    await expectErasedWith(cluster, "orders", "%DLQ%billing");
  });

  test("is not lost to two deletions that are both refused", async () => {
    const cluster = await runCluster(SMALL_LOG);
    const { peer, store } = cluster;
    const message = await stored(cluster, "orders");
    await peer.createTopic("%DLQ%billing");
    await store.createTopic("other");
    const hold = (count) => Array.from({ length: count }, () => store.purgeTopic("other"));
    const refused = () => store.deleteTopic("orders").catch((error) => error.code);
    const first = [...hold(60), store.updateTopic("orders", { protected: true }), refused()];
    const sent = sendBack(peer, message);
    await first[30];
    const second = [...hold(30), refused()];
    expect([await first.at(-1), await second.at(-1), (await sent).code]).toEqual([
      "TOPIC_PROTECTED",
      "TOPIC_PROTECTED",
      0,
    ]);
    expect(bodiesOf(store, "%DLQ%billing")).toEqual([SECRET]);
  });

  test("is taken although the limit for bodies has been lowered since", async () => {
    const first = await storeWith(["orders"]);
    const { msgId } = await first.append({ topic: "orders", body: SECRET });
    const store = await reopen(first, { maxMessageBytes: 1 });
    expect((await sendBack(new Peer(await runBroker({ store })), store.queryById(msgId))).code).toBe(0);
    expect(bodiesOf(store, "%DLQ%billing")).toEqual([SECRET]);
  });
});

test("an original that expires while it is being consumed is refused by its place, and taken whole", async () => {
  const cluster = await runCluster(SMALL_LOG);
  const { peer, store } = cluster;
  await store.purgeTopic("orders");
  const message = await stored(cluster, "orders", { properties: { UNIQ_KEY: "u" } });
  await store.updateTopic("orders", { retentionMs: 1 });
  await vi.waitFor(() => expect(bodiesOf(store, "orders")).toEqual([]), 20_000);
  expect(await peer.sendBack(message)).toMatchObject({ code: 1, remark: expect.stringContaining("expired") });
  await resend(peer, message);
  await expectErasedWith(cluster, "orders", "%DLQ%billing");
});

test("a copy with no room for its origin raises the format, and is still known after a restart", async () => {
  const first = await storeWith(["orders"], SMALL_LOG);
  const version = () => /"version":(\d)/.exec(readFileSync(join(first.dir, "jettison/journal"), "utf8"))[1];
  const broker = await runBroker({ store: first });
  const peer = new Peer(broker);
  await peer.sendBack(await stored({ store: first }, "orders"), { delayLevel: -1 });
  expect(version()).toBe("1");
  await peer.sendBack(await stored({ store: first }, "orders", { properties: { n: "n".repeat(32_744) } }), {
    delayLevel: -1,
  });
  expect(version()).toBe("2");
  await broker.close();
  await expectErasedWith({ store: await reopen(first) }, "orders", "%DLQ%billing");
});

test("a dead letter that RocketMQ or the first release stored without its namespace goes with its own topic", async () => {
  const store = await storeWith(["orders", "prod%orders", "%DLQ%prod%billing"]);
  await store.append({ topic: "%DLQ%prod%billing", body: SECRET, properties: { RETRY_TOPIC: "orders" } });
  await store.deleteTopic("orders");
  await expectErasedWith({ store }, "prod%orders", "%DLQ%prod%billing");
});

describe.each(Object.entries(FORMS))(
  "a message that is sent back %s while or after its key is erased",
  (_, sendBack) => {
    const ADA = { topic: "orders", key: "ada" };

    test.each(keyed)("stays erased, and another person's is kept, %s", async (_, keyOf) => {
      const cluster = await runCluster(SMALL_LOG);
      const { peer, store } = cluster;
      const hers = await stored(cluster, "orders", { keys: "ada", properties: keyOf("u1") });
      const his = await stored(cluster, "orders", { keys: "bob", body: "his", properties: keyOf("u2") });
      const withKeys = (message) => ({ ...message, properties: { ...message.properties, KEYS: message.keys[0] } });
      await sendBack(peer, withKeys(his));

      let release;
      void EmbeddedStore.roomsOf(store).catalog.line.run(() => new Promise((resolve) => (release = resolve)));
      const erasing = store.eraseByKey(ADA);
      const during = sendBack(peer, withKeys(hers));
      await peer.caughtUp();
      release();
      const { reclaimed } = await erasing;
      const unreadable = sendBack(peer, withKeys(hers));
      await reclaimed;
      const replies = [await during, await unreadable, await sendBack(peer, withKeys(hers))];
      await sendBack(peer, withKeys(his));
      expect(replies.map(({ code }) => code)).toEqual([0, 0, 0]);
      expect([bodiesOf(store, "%DLQ%billing"), filesContaining(store.dir, SECRET)]).toEqual([["his", "his"], []]);
    });

    test("stays erased if that key was its unique key", async () => {
      const cluster = await runCluster(SMALL_LOG);
      const hers = await stored(cluster, "orders", { properties: { UNIQ_KEY: "ada" } });
      await (
        await cluster.store.eraseByKey(ADA)
      ).reclaimed;
      expect((await sendBack(cluster.peer, hers)).code).toBe(0);
      expect(filesContaining(cluster.store.dir, SECRET)).toEqual([]);
    });
  },
);

test("a key is erased from a parked retry that has its properties in its body", async () => {
  const cluster = await runCluster({ commitLogFileSize: 1024 * 1024 });
  const { peer, store } = cluster;
  const message = await stored(cluster, "orders", { keys: "ada", properties: { p: "x".repeat(32_725) } });
  await peer.sendBack(message);
  const [parked] = store.read({ topic: "SCHEDULE_TOPIC_XXXX", queueId: 2 }).messages;
  expect(parked.keys).toEqual([]);
  const { copies, reclaimed } = await store.eraseByKey({ topic: "orders", key: "ada" });
  await reclaimed;
  expect([copies, filesContaining(store.dir, SECRET)]).toEqual([1, []]);
});
