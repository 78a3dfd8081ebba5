import { expect, test } from "vitest";
import { DAY, startCluster, statusesOf } from "./support.js";

const graceOf = ({ server }) => server.store.history().at(-1)?.grace;

test("a grace time begins when the broker returns, is never shortened, and keeps the messages for a restore", async () => {
  const { b, client, pending, settled } = await startCluster();
  await b.stop();
  expect(await client.deleteTopic("t", { ...DAY, erase: true })).toMatchObject({
    pending: ["b"],
    grace: { erase: true },
  });
  await client.deleteTopic("t", { graceMs: 1 });
  expect(await pending()).toMatchObject([{ action: "hide", ...DAY, erase: true }]);
  await expect(client.purgeTopic("t")).rejects.toMatchObject({ code: "TOPIC_NOT_FOUND" });
  await b.start();
  await settled();
  expect([b.bodies(), graceOf(b)]).toMatchObject([undefined, { erase: true }]);
  expect(graceOf(b).leftMs).toBeGreaterThan(DAY.graceMs / 2);
  expect(await client.restoreTopic("t")).toMatchObject({ restored: true, complete: true, messages: 2 });
});

test.each(["before", "after"])("a restore waits for a broker that left %s the deletion", async (when) => {
  const { b, client, settled } = await startCluster({ names: ["b"] });
  if (when === "before") await b.stop();
  await client.deleteTopic("t", DAY);
  await b.stop();
  expect(await client.restoreTopic("t")).toMatchObject({ restored: false, complete: false, pending: ["b"] });
  await b.start();
  await settled();
  expect([b.bodies(), graceOf(b)]).toEqual([["old-secret"], undefined]);
});

test("a restore waits for a broker that hid the topic, and left before it could say so", async () => {
  const { b, ns, client, settled } = await startCluster({ names: ["b"] });
  await ns.stop();
  await b.server.store.deleteTopic("t", DAY);
  await b.losePower();
  await ns.start();
  expect(await client.restoreTopic("t")).toMatchObject({ complete: false, pending: ["b"] });
  await b.start();
  await settled();
  expect(b.bodies()).toEqual(["old-secret"]);
});

test("a final deletion ends a grace that waits, erases as that promised, and cannot be taken back", async () => {
  const { b, client, settled } = await startCluster();
  await b.stop();
  await client.deleteTopic("t", { ...DAY, erase: true });
  await client.deleteTopic("t");
  await expect(client.restoreTopic("t")).rejects.toMatchObject({ code: "TOPIC_NOT_FOUND" });
  await b.start();
  await settled();
  expect([b.bodies(), graceOf(b), b.holds("old-secret")]).toEqual([undefined, undefined, false]);
});

test("a purge after a restore finds the topic, although the broker left while it was hidden", async () => {
  const { b, client, settled } = await startCluster();
  await client.deleteTopic("t", DAY);
  await b.stop();
  await client.restoreTopic("t");
  expect(await client.purgeTopic("t")).toMatchObject({ pending: ["b"] });
  await b.start();
  await settled();
  expect(b.bodies()).toEqual([]);
});

test.each(["away", "back"])(
  "a name server that missed the restore cannot hide it again: the broker was %s",
  async (state) => {
    const { b, nameServers, client, refused } = await startCluster({ nameServers: 2, names: ["b"] });
    await b.stop();
    await client.deleteTopic("t", DAY);
    await nameServers[1].stop();
    if (state === "back") await b.start();
    const error = await client.restoreTopic("t").catch((thrown) => thrown);
    expect([error.code, statusesOf(error.result)]).toEqual([
      "PARTIAL_FAILURE",
      { b: state === "back" ? "done" : "pending" },
    ]);
    if (state === "away") await b.start();
    await b.losePower();
    await nameServers[1].start();
    await b.start();
    await refused(/has been restored/);
    expect(b.bodies()).toEqual(["old-secret"]);
  },
);

test("a deletion with a grace time that arrives late hides no newer message", async () => {
  const { b, ns, client, refused } = await startCluster({ names: ["b"] });
  await b.stop();
  await client.deleteTopic("t", DAY);
  await ns.stop();
  await b.start();
  await b.server.store.append({ topic: "t", body: "newer" });
  await ns.start();
  await refused(/not hidden/);
  expect(b.bodies()).toEqual(["old-secret", "newer"]);
});
