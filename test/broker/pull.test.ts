import { expect, test } from "vitest";
import { Answer, Code, PATIENTLY, Peer, runCluster } from "./support.js";

const LONG_HOLD = { holdMs: 50_000 };
const heldPulls = async (peer) => Number((await peer.json(Code.GET_BROKER_RUNTIME_INFO)).table.heldPulls);

test("a pull tells where it stands in the queue", async () => {
  const { peer, store } = await runCluster();
  expect(await peer.pull("orders", 0)).toMatchObject({ code: Answer.PULL_NOT_FOUND, next: 0 });
  await peer.sendMany("orders", 5);
  expect(await peer.pull("orders", 1, { maxMsgNums: 2 })).toMatchObject({
    ...{ code: 0, bodies: ["m1", "m2"] },
    fields: { nextBeginOffset: "3", minOffset: "0", maxOffset: "5", suggestWhichBrokerId: "0" },
  });
  expect(await peer.pull("orders", 5)).toMatchObject({ code: Answer.PULL_NOT_FOUND, next: 5 });
  expect(await peer.pull("orders", 9)).toMatchObject({ code: Answer.PULL_OFFSET_MOVED, next: 5 });
  expect(await peer.pull("orders", -1)).toMatchObject({ code: Answer.PULL_OFFSET_MOVED, next: 0, bodies: [] });
  await store.purgeTopic("orders");
  expect(await peer.pull("orders", 2)).toMatchObject({ code: Answer.PULL_OFFSET_MOVED, next: 5 });
});

test("a reply stops at the asked size, but has at least one message", async () => {
  const { peer } = await runCluster();
  await peer.sendMany("orders", 3);
  expect((await peer.pull("orders", 0, { maxMsgBytes: 1 })).bodies).toEqual(["m0"]);
});

test("a lite pull needs no heartbeat", async () => {
  const { peer } = await runCluster();
  await peer.send("orders", "x");
  const header = { consumerGroup: "lite", topic: "orders", queueId: 0, queueOffset: 0, sysFlag: 22, subscription: "*" };
  expect((await peer.must(Code.LITE_PULL_MESSAGE, header)).fields.nextBeginOffset).toBe("1");
});

test("a pull is filtered by its own tags, or else by those of its member's heartbeat", async () => {
  const { peer, broker } = await runCluster();
  for (const tag of ["a", "b", "订单"]) await peer.send("orders", tag, { TAGS: tag });
  expect((await peer.pull("orders", 0, { subscription: " a || 订单" })).bodies).toEqual(["a", "订单"]);
  expect(await peer.pull("orders", 0, { subscription: "z" })).toMatchObject({ code: 20, next: 3 });

  const other = new Peer(broker);
  await peer.heartbeat("one", { orders: "b" });
  await other.heartbeat("two", { orders: { subString: "订单", codeSet: ["12345"], subVersion: 1734567890123456789n } });
  expect((await peer.pull("orders", 0, { sysFlag: 0 })).bodies).toEqual(["b"]);
  expect((await other.pull("orders", 0, { sysFlag: 0 })).bodies).toEqual(["订单"]);
});

test("a pull is not served under a subscription that is missing or out of date", async () => {
  const { peer } = await runCluster();
  expect((await peer.pull("orders", 0, { sysFlag: 0 })).code).toBe(Answer.SUBSCRIPTION_NOT_EXIST);
  await peer.heartbeat("one", { orders: "a" });
  expect((await peer.pull("orders", 0, { sysFlag: 0, subVersion: 2 })).code).toBe(Answer.SUBSCRIPTION_NOT_LATEST);
});

test("a pull is refused for a closed group, a closed topic, and what does not exist", async () => {
  const { peer } = await runCluster({ autoCreateGroups: false });
  expect((await peer.pull("orders", 0)).code).toBe(Answer.SUBSCRIPTION_GROUP_NOT_EXIST);
  expect((await peer.pull("orders", 0, { consumerGroup: "TOOLS_CONSUMER" })).code).toBe(Answer.PULL_NOT_FOUND);
  await peer.must(Code.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, {}, { groupName: "billing", consumeEnable: false });
  expect((await peer.pull("orders", 0)).code).toBe(Answer.NO_PERMISSION);

  await peer.must(
    Code.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP,
    {},
    { groupName: "billing", consumeBroadcastEnable: false },
  );
  await peer.heartbeat("one", { orders: "*" }, { messageModel: "BROADCASTING" });
  expect((await peer.pull("orders", 0, { sysFlag: 0 })).code).toBe(Answer.NO_PERMISSION);
  expect((await peer.pull("nothing", 0)).code).toBe(Answer.TOPIC_NOT_EXIST);
  expect((await peer.pull("orders", 0, { queueId: 1 })).code).toBe(Answer.INVALID_PARAMETER);
  await peer.createTopic("orders", 1, { perm: 2 });
  expect((await peer.pull("orders", 0)).code).toBe(Answer.NO_PERMISSION);
});

test("a held pull waits through other tags for a message that it wants", async () => {
  const { peer, store } = await runCluster();
  const pull = peer.pull("orders", 0, { subscription: "wanted", ...LONG_HOLD });
  await peer.send("orders", "no", { TAGS: "other" });
  expect(await heldPulls(peer)).toBe(1);
  await store.append({ topic: "orders", body: "yes", tag: "wanted" });
  expect(await pull).toMatchObject({ bodies: ["yes"], next: 2 });
  expect(await heldPulls(peer)).toBe(0);
});

test("a held pull ends empty when its time is up", async () => {
  const { peer } = await runCluster();
  expect(await peer.pull("orders", 0, { holdMs: 20 })).toMatchObject({ code: Answer.PULL_NOT_FOUND, next: 0 });
});

test("held pulls are bounded, and those of a closed connection make room", async () => {
  const { peer, broker } = await runCluster({ maxHeldPulls: 2 });
  const other = new Peer(broker);
  const held = Promise.allSettled([other.pull("orders", 0, LONG_HOLD), other.pull("orders", 0, LONG_HOLD)]);
  await other.caughtUp();
  expect((await peer.pull("orders", 0, LONG_HOLD)).code).toBe(Answer.SYSTEM_BUSY);
  await other.client.close();
  await held;
  await expect.poll(() => heldPulls(peer), PATIENTLY).toBe(0);
});

test("one message that wakes many pulls of one connection does not fill the memory with copies", async () => {
  const { peer, store } = await runCluster({ limits: { maxInFlightBytesPerConnection: 1 << 20 } });
  const pulls = Array.from({ length: 200 }, () => peer.pull("orders", 0, LONG_HOLD));
  await peer.caughtUp();
  await store.append({ topic: "orders", body: Buffer.alloc(1 << 20) });
  const putOff = (await Promise.all(pulls)).filter(({ code }) => code === Answer.PULL_RETRY_IMMEDIATELY);
  expect(putOff.length).toBeGreaterThan(150);
  expect(new Set(putOff.map(({ next }) => next))).toEqual(new Set([0]));
});
