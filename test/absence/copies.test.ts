// A consumer may send a retry or a dead letter to a broker that lacks the message's topic.
import { expect, test } from "vitest";
import { Code, Peer } from "../broker/support.js";
import { DAY, startCluster } from "./support.js";

/** The topic "u" is on `a` alone, and `b` has a dead letter of it. */
async function withStrayCopy() {
  const cluster = await startCluster();
  const { b, client } = cluster;
  await client.createTopic("u", { brokerName: "a" });
  await client.createTopic("%DLQ%g", { brokerName: "b", queues: 1 });
  await b.server.store.append({ topic: "%DLQ%g", body: "the-copy", properties: { RETRY_TOPIC: "u" } });
  return cluster;
}

test.each([
  ["an erasure", (client) => client.eraseDeleted("u")],
  ["a purge", (client) => client.purgeTopic("u", { erase: true })],
  ["a grace time", (client) => client.deleteTopic("u", { ...DAY, erase: true }).then(() => client.restoreTopic("u"))],
])("%s that waits spares the copies of a topic that lives elsewhere", async (_, call) => {
  const { b, client, settled } = await withStrayCopy();
  await b.stop();
  await call(client);
  await b.start();
  await settled();
  expect(b.bodies("%DLQ%g")).toEqual(["the-copy"]);
});

test("a later erasure does not call off the one that waits for the copies of a deleted topic", async () => {
  const { b, client, settled } = await withStrayCopy();
  await b.stop();
  await client.deleteTopic("u", { erase: true });
  await client.createTopic("u");
  await client.eraseDeleted("u");
  await b.start();
  await settled();
  expect(b.holds("the-copy")).toBe(false);
});

test("a grace time destroys no copy, and says what is left to do", async () => {
  const { b, client } = await withStrayCopy();
  const { warnings } = await client.deleteTopic("u", { ...DAY, erase: true });
  await expect(client.eraseDeleted("u")).rejects.toThrow(/grace time is not over/);
  await client.restoreTopic("u");
  expect(b.bodies("%DLQ%g")).toEqual(["the-copy"]);
  expect(warnings).toEqual([expect.stringMatching(/broker b .*Erase/)]);
});

test("an erasure spares the copies while a broker that may have the topic does not answer", async () => {
  const { a, b, ns, client } = await withStrayCopy();
  await a.stop();
  await client.retireBroker("a");
  const silent = { clusterName: "DefaultCluster", brokerName: "a", brokerAddr: a.server.address, brokerId: 0 };
  const table = { dataVersion: { counter: 1, timestamp: 1 }, topicConfigTable: {} };
  await new Peer(ns.server).must(Code.REGISTER_BROKER, silent, { topicConfigSerializeWrapper: table });
  await expect(client.eraseDeleted("u")).rejects.toMatchObject({ code: "PARTIAL_FAILURE" });
  expect(b.bodies("%DLQ%g")).toEqual(["the-copy"]);
});

test("a topic whose deletion waits for an absent broker keeps no copy alive", async () => {
  const { a, b, client, settled } = await withStrayCopy();
  await a.stop();
  await client.deleteTopic("u");
  await (
    await client.eraseDeleted("u")
  ).reclaimed;
  await a.start();
  await settled();
  expect(b.holds("the-copy")).toBe(false);
});
