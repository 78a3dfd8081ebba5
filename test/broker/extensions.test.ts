import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCluster } from "./support.js";

function filesWith(dir, marker) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files
    .filter((file) => readFileSync(join(file.parentPath, file.name)).includes(marker))
    .map(({ name }) => name);
}

const reclaimed = (peer, { ticket }) => peer.extension("AWAIT_RECLAIMED", { ticket, waitMs: 30_000 });

test("an erasure that is asked for over the wire takes the bytes, dead letters included", async () => {
  const { peer, store } = await runCluster();
  await peer.send("orders", "MARKER", { KEYS: "MARKER" });
  await peer.sendBack((await peer.pull("orders", 0)).messages[0], { delayLevel: -1 });
  expect(filesWith(store.dir, "MARKER")).not.toEqual([]);

  const { results } = await peer.extension("DELETE_TOPICS", { topics: ["orders"], erase: true });
  expect(results).toMatchObject([{ topic: "orders", existed: true, messages: 1 }]);
  expect(await reclaimed(peer, results[0])).toMatchObject({ state: "done", reclaimed: { erasure: {} } });
  expect(filesWith(store.dir, "MARKER")).toEqual([]);
  expect((await peer.extension("HISTORY", { topic: "orders" })).entries).toMatchObject([{ state: "erased" }]);
  expect((await peer.extension("STATS")).erasure.erasedBytes).toBeGreaterThan(0);
  expect(await reclaimed(peer, { ticket: "other" })).toEqual({ state: "unknown" });
});

test("a purge keeps the topic and its numbering, and what it dropped can be erased later", async () => {
  const { peer, store, routes } = await runCluster();
  await peer.sendMany("orders", 3, "MARKER");
  expect(await peer.extension("PURGE_TOPIC", { topic: "orders" })).toMatchObject({ messages: 3 });
  expect((await peer.send("orders", "kept")).fields.queueOffset).toBe("3");
  await reclaimed(peer, await peer.extension("ERASE_DELETED", { topic: "orders" }));
  expect(filesWith(store.dir, "MARKER")).toEqual([]);
  expect((await peer.pull("orders", 3)).bodies).toEqual(["kept"]);
  expect(await routes.brokersOf("orders")).toEqual(["broker-a"]);
});

test("protection holds against every way of deleting, through a change of config, until it is lifted", async () => {
  const { peer, store } = await runCluster();
  await peer.extension("UPDATE_TOPIC", { topic: "orders", protected: true });
  await peer.createTopic("orders", 2);
  const refused = { code: "TOPIC_PROTECTED" };
  await expect(peer.extension("DELETE_TOPICS", { topics: ["orders"] })).rejects.toMatchObject(refused);
  await expect(peer.extension("DELETE_TOPICS", { topics: ["orders"], checkOnly: true })).rejects.toMatchObject(refused);
  await expect(peer.extension("PURGE_TOPIC", { topic: "orders" })).rejects.toMatchObject(refused);
  await expect(peer.deleteTopic("orders")).rejects.toThrow(/protected/);

  await peer.extension("UPDATE_TOPIC", { topic: "orders", protected: false });
  await peer.extension("DELETE_TOPICS", { topics: ["orders"], checkOnly: true });
  expect(store.topicInfo("orders")).toBeDefined();
  await peer.deleteTopic("orders");
  expect(await peer.extension("TOPIC_INFO", { topic: "orders" })).toEqual({ info: null });
});

test("a topic is created with a retention time of its own, which null lifts", async () => {
  const { peer, routes } = await runCluster();
  const created = await peer.extension("CREATE_TOPIC", { topic: "audit", queues: 2, retentionMs: 60_000 });
  expect(created).toMatchObject({ created: true, queues: 2, retentionMs: 60_000 });
  expect(await routes.brokersOf("audit")).toEqual(["broker-a"]);
  expect((await peer.extension("UPDATE_TOPIC", { topic: "audit", retentionMs: null })).retentionMs).toBeUndefined();
});

test("listings show who is connected and what is unread", async () => {
  const { peer } = await runCluster();
  await peer.sendMany("orders", 3);
  await peer.heartbeat("one", { orders: "*" });
  await peer.commit("orders", 1);
  const consumers = [{ group: "billing", clientId: "one" }];

  const { topics } = await peer.extension("LIST_TOPICS");
  expect(topics.find(({ name }) => name === "orders")).toMatchObject({ messages: 3, consumers });
  expect((await peer.extension("TOPIC_INFO", { topic: "orders" })).info).toMatchObject({
    lag: [{ unread: 2 }],
    consumers,
  });
  expect((await peer.extension("LIST_GROUPS")).groups).toMatchObject([{ name: "billing", unread: 2, consumers }]);
  expect(await peer.extension("LIST_UNUSED_TOPICS")).toEqual({ topics: [] });
  expect(await peer.extension("CLEAN_UNUSED_TOPICS")).toEqual({ swept: [] });
});
