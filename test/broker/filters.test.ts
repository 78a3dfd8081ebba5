import { expect, test } from "vitest";
import { Answer, Code, Peer, runCluster, SHORT_DELAYS } from "./support.js";

const sql = (subscription) => ({ expressionType: "SQL92", subscription });
const subscribed = (subString) => ({ topic: "orders", expressionType: "SQL92", subString });
const LONG_HOLD = { holdMs: 50_000 };

test("a pull is filtered by its own SQL, or else by that of its member's heartbeat", async () => {
  const { peer, broker } = await runCluster();
  for (const n of ["1", "2", "3"]) await peer.send("orders", n, { n });
  expect(await peer.pull("orders", 0, sql("n <> 2"))).toMatchObject({ bodies: ["1", "3"], next: 3 });
  expect(await peer.pull("orders", 0, sql("n > 5"))).toMatchObject({ code: Answer.PULL_RETRY_IMMEDIATELY, next: 3 });
  expect(await peer.pull("orders", 3, sql("n > 5"))).toMatchObject({ code: Answer.PULL_NOT_FOUND, next: 3 });

  const other = new Peer(broker);
  await peer.heartbeat("one", { orders: subscribed("n = 1") });
  await other.heartbeat("two", { orders: subscribed("n = 2") });
  expect((await peer.pull("orders", 0, { sysFlag: 0 })).bodies).toEqual(["1"]);
  expect((await other.pull("orders", 0, { sysFlag: 0 })).bodies).toEqual(["2"]);
  const { subscriptionTable } = await peer.json(Code.GET_CONSUMER_CONNECTION_LIST, { consumerGroup: "billing" });
  expect(subscriptionTable.orders).toMatchObject({ ...subscribed("n = 2"), tagsSet: [], codeSet: [] });
});

test.each([
  [subscribed("n LIKE 'a'"), Answer.SUBSCRIPTION_PARSE_FAILED, /column 3/],
  [{ ...subscribed("n = 1"), expressionType: "XPATH" }, Answer.REQUEST_CODE_NOT_SUPPORTED, /XPATH/],
  [{ ...subscribed("a.B"), classFilterMode: true }, Answer.REQUEST_CODE_NOT_SUPPORTED, /class/],
])("%j is refused wherever it appears", async (subscriptionData, code, remark) => {
  const { peer } = await runCluster();
  const { expressionType, subString, classFilterMode } = subscriptionData;
  await peer.heartbeat("one", { orders: subscriptionData });
  const responses = [
    await peer.ask(Code.CHECK_CLIENT_CONFIG, {}, { clientId: "one", group: "billing", subscriptionData }),
    await peer.pull("orders", 0, { sysFlag: 0, ...LONG_HOLD }),
    await peer.pull("orders", 0, { expressionType, subscription: subString, sysFlag: classFilterMode ? 12 : 4 }),
  ];
  for (const response of responses) expect(response).toMatchObject({ code, remark: expect.stringMatching(remark) });
  await peer.must(Code.CHECK_CLIENT_CONFIG, {}, { subscriptionData: subscribed("n = 1") });
  await peer.must(Code.CHECK_CLIENT_CONFIG, {}, { subscriptionData: { topic: "orders", subString: "a" } });
});

test("a held pull waits for a match, and ends with its time, its topic or the broker", async () => {
  const { peer, broker } = await runCluster(SHORT_DELAYS);
  const hold = (offset, holdMs = 50_000) => peer.pull("orders", offset, { ...sql("n = 2"), holdMs });
  const waiting = hold(0);
  await peer.send("orders", "no", { n: "1" });
  await peer.send("orders", "yes", { n: "2", DELAY: "1" });
  expect(await waiting).toMatchObject({ bodies: ["yes"], next: 2 });
  expect(await hold(2, 20)).toMatchObject({ code: Answer.PULL_NOT_FOUND, next: 2 });

  const deleted = hold(2);
  await peer.deleteTopic("orders");
  expect((await deleted).code).toBe(Answer.TOPIC_NOT_EXIST);

  await peer.createTopic("orders");
  const stopped = hold(0);
  await peer.caughtUp();
  await broker.close();
  expect((await stopped).code).toBe(Answer.PULL_NOT_FOUND);
});

test("a retry and a dead letter keep what a filter looks at, until their key is erased", async () => {
  const { peer, store } = await runCluster(SHORT_DELAYS);
  await peer.heartbeat("one", { orders: subscribed("n = 2"), "%RETRY%billing": "*" });
  await peer.send("orders", "yes", { n: "2", KEYS: "ann" });
  const [message] = (await peer.pull("orders", 0, { sysFlag: 0 })).messages;
  await peer.sendBack(message);
  await peer.sendBack(message, { delayLevel: -1 });
  expect((await peer.pull("%RETRY%billing", 0, { sysFlag: 0, ...LONG_HOLD })).bodies).toEqual(["yes"]);
  const selected = () =>
    Promise.all(["%RETRY%billing", "%DLQ%billing"].map((topic) => peer.pull(topic, 0, sql("n = 2"))));
  expect(await selected()).toMatchObject([{ bodies: ["yes"] }, { bodies: ["yes"] }]);
  await store.eraseByKey({ topic: "orders", key: "ann" });
  expect(await selected()).toMatchObject([{ bodies: [] }, { bodies: [] }]);
});

test("other requests are answered while many filters search a backlog", async () => {
  const { peer, store } = await runCluster({ flush: "async" });
  await store.appendBatch(Array.from({ length: 4000 }, () => ({ topic: "orders", body: "", tag: "a" })));
  let answered = 0;
  const pulls = Array.from({ length: 100 }, () => peer.pull("orders", 0, sql("n = 1")).finally(() => answered++));
  await Promise.race(pulls);
  await peer.caughtUp();
  expect(answered).toBeLessThan(50);
  for (const { code } of await Promise.all(pulls)) expect(code).toBe(Answer.PULL_RETRY_IMMEDIATELY);
});

test("a long filter counts as several held pulls", async () => {
  const { peer } = await runCluster({ maxHeldPulls: 2 });
  expect((await peer.pull("orders", 0, sql("n = 1".padEnd(1024)))).code).toBe(Answer.SYSTEM_BUSY);
});
