import { expect, test } from "vitest";
import { startCluster } from "./support.js";

const T = { topic: "t" };

test("an audit names a broker that is away, and is clean only once that has returned and erased", async () => {
  const { b, client, settled } = await startCluster();
  await b.stop();
  await (
    await client.deleteTopic("t", { erase: true })
  ).reclaimed;
  expect(await client.audit(T)).toMatchObject({
    clean: false,
    stores: [{ brokerName: "a", clean: true }],
    notSearched: [{ brokerName: "b", error: { message: expect.stringContaining("It had the topic") } }],
  });
  await b.start();
  await settled();
  const stores = ["a", "b"].map((brokerName) => ({ brokerName, storeId: expect.any(String), topicState: "deleted" }));
  expect(await client.audit(T)).toMatchObject({ clean: true, stores, notSearched: [], warnings: [] });
});

test("an audit is not clean with every broker away, or with a silent name server", async () => {
  const { a, nameServers, client } = await startCluster({ nameServers: 2, names: ["a"] });
  await nameServers[1].stop();
  expect(await client.audit(T)).toMatchObject({ clean: false, notSearched: [{ role: "namesrv" }] });
  await a.stop();
  expect(await client.audit(T)).toMatchObject({ clean: false, stores: [], notSearched: [{ brokerName: "a" }, {}] });
});

test("a retry on a broker that lacks the topic is alive, also through an erasure, until no broker has the topic", async () => {
  const { a, b, client } = await startCluster();
  await client.createTopic("u", { brokerName: "a" });
  await b.server.store.createTopic("%DLQ%g", { queues: 1 });
  await b.server.store.append({ topic: "%DLQ%g", body: "copy", properties: { RETRY_TOPIC: "u" } });
  await (
    await client.eraseDeleted("u")
  ).reclaimed;
  expect([(await client.audit({ topic: "u" })).clean, b.bodies("%DLQ%g")]).toEqual([true, ["copy"]]);
  await a.server.store.deleteTopic("u");
  expect((await client.audit({ topic: "u" })).stores[1].left).toMatchObject([{ kind: "copies", count: 1 }]);
  await (
    await client.eraseDeleted("u")
  ).reclaimed;
  expect([(await client.audit({ topic: "u" })).clean, b.holds("copy")]).toEqual([true, false]);
});
