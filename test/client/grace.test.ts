import { expect, test, vi } from "vitest";
import { requireNewOptions } from "../../src/client/admin/java-admin.js";
import { Answer, Code, Peer, runCluster, SHORT_DELAYS } from "../broker/support.js";
import { bodiesOf, drain, send, startCluster } from "./support.js";

const DAY = { graceMs: 86_400_000 };

test("a topic is hidden on every broker and name server, and comes back with its route and offsets", async () => {
  const { client, nameServers } = await startCluster({ brokers: { a: {}, b: {} } });
  const route = async () => (await new Peer(nameServers[0]).ask(Code.GET_ROUTEINFO_BY_TOPIC, { topic: "t" })).code;
  await client.createTopic("t", { queues: 1 });
  await send(client, "t", ["0", "1"]);
  await drain(client, { topic: "t", group: "g" });
  await send(client, "t", ["2"]);
  const hidden = await client.deleteTopic("t", DAY);
  expect(hidden).toMatchObject({ existed: true, complete: true, messages: 3, grace: { erase: false } });
  expect([await route(), await client.topicInfo("t")]).toEqual([Answer.TOPIC_NOT_EXIST, undefined]);
  await expect(client.createTopic("t")).rejects.toMatchObject({ code: "TOPIC_EXISTS" });
  const reclaimed = hidden.reclaimed.catch((error) => error.code);

  expect(await client.restoreTopic("t")).toMatchObject({ restored: true, messages: 3, brokers: ["a", "b"] });
  expect([await route(), await reclaimed]).toEqual([0, "TOPIC_EXISTS"]);
  expect(bodiesOf(await drain(client, { topic: "t", group: "g" }))).toEqual(["2"]);
  expect(await client.restoreTopic("t")).toMatchObject({ restored: false });
  await expect(client.restoreTopic("none")).rejects.toMatchObject({ code: "TOPIC_NOT_FOUND" });
});

test("`reclaimed` tells the truth across a restart of the broker", async () => {
  const { client, brokers, start } = await startCluster();
  for (const topic of ["restored", "ended"]) await client.createTopic(topic);
  const [restored, ended] = await client.deleteTopics(["restored", "ended"], { ...DAY, erase: true });
  await brokers.a.close();
  await start("a");
  await client.restoreTopic("restored");
  await expect(restored.reclaimed).rejects.toMatchObject({ code: "TOPIC_EXISTS" });
  const stateThen = ended.reclaimed.then(() => brokers.a.store.history()[0].state);
  await client.listTopics();
  await client.deleteTopic("ended");
  expect(await stateThen).toBe("erased");
});

test("a broker of the first release, which would delete at once, is not asked", async () => {
  const admin = { kind: "jettison", broker: { brokerName: "a" }, ask: async () => ({ extensionsVersion: 1 }) };
  await expect(requireNewOptions(admin, "hide")).rejects.toMatchObject({ code: "UNSUPPORTED" });
});

test("RocketMQ's clients can neither see, write nor create a hidden topic, and get its retries back", async () => {
  const { peer, store } = await runCluster({ ...SHORT_DELAYS, autoCreateBlockMs: 0 });
  await peer.send("orders", "first", { UNIQ_KEY: "u" });
  await peer.send("orders", "second", { UNIQ_KEY: "v" });
  const [first, second] = (await peer.pull("orders", 0)).messages;
  await peer.commit("orders", 2);
  await peer.createTopic("%RETRY%billing+orders");
  await peer.sendBack(first);
  await vi.waitFor(() => expect(store.topicInfo("%RETRY%billing").messages).toBe(1), 20_000);
  await store.deleteTopic("orders", DAY);

  for (const response of [await peer.send("orders", "x"), await peer.pull("orders", 0)])
    expect(response).toMatchObject({ code: Answer.TOPIC_NOT_EXIST, remark: expect.stringContaining("restore") });
  await expect(peer.createTopic("orders")).rejects.toThrow("grace time");
  const fields = { group: "billing", consumerGroup: "billing", topic: "orders" };
  for (const code of [Code.GET_ALL_TOPIC_CONFIG, Code.GET_ALL_CONSUMER_OFFSET, Code.QUERY_TOPICS_BY_CONSUMER])
    expect(String((await peer.must(code, fields)).body)).not.toContain("orders");
  const whole = { RETRY_TOPIC: "orders", UNIQ_KEY: "v", ORIGIN_MESSAGE_ID: "v" };
  expect((await peer.send("%RETRY%billing", second.body, whole)).code).toBe(0);
  expect(await peer.pull("%RETRY%billing", 0)).toMatchObject({ bodies: [], next: 1 });

  // It has read past the first retry, and not yet committed that.
  await store.restoreTopic("orders");
  expect(await peer.pull("%RETRY%billing", 1)).toMatchObject({ code: Answer.PULL_OFFSET_MOVED, next: 0 });
  await vi.waitFor(
    async () => expect((await peer.pull("%RETRY%billing", 0)).bodies).toEqual(["first", "second"]),
    20_000,
  );
  expect(store.topicInfo("%RETRY%billing+orders")).toBeDefined();
});
