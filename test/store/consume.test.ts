import { describe, expect, test } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import {
  bodiesOf,
  fill,
  killedCopy,
  numbered,
  open,
  readAll,
  reopen,
  storeWith,
  texts,
  withCode,
} from "../support/stores.js";

const AT = { topic: "t", group: "g", queueId: 0 };

async function drain(store, options = {}) {
  const messages = [];
  for await (const message of store.consume({ topic: "t", group: "g", follow: false, ...options }))
    messages.push(message);
  return texts(messages);
}

describe("consume", () => {
  test("commits a message only when the next is asked for, and durably when the loop ends", async () => {
    const store = await storeWith(["t"]);
    await fill(store, "t", numbered("m", 5));
    for await (const { queueOffset } of store.consume({ topic: "t", group: "g" })) {
      expect(store.committedOffset(AT) ?? 0).toBe(queueOffset);
      if (queueOffset === 2) break;
    }
    expect(await drain(await open(killedCopy(store)))).toEqual(["m2", "m3", "m4"]);
    expect(store.listGroups()).toMatchObject([{ name: "g", unread: 3 }]);
    expect(store.topicInfo("t").lag).toEqual([{ group: "g", unread: 3 }]);
  });

  test("covers every queue in its order, or only a tag, or only what is new", async () => {
    const store = await storeWith([]);
    await store.createTopic("t", { queues: 3 });
    await store.appendBatch(
      numbered("", 900).map((body) => ({ topic: "t", body, tag: body % 100 === 0 ? "rare" : "common" })),
    );
    const all = (await drain(store)).map(Number);
    for (const queueId of [0, 1, 2])
      expect(all.filter((n) => n % 3 === queueId)).toEqual(numbered("", 300).map((n) => 3 * n + queueId));
    expect(await drain(store, { group: "rare", tag: "rare" })).toHaveLength(9);
    expect(await drain(store, { group: "new", from: "last" })).toEqual([]);
    await fill(store, "t", ["later"]);
    expect([await drain(store, { group: "new", from: "last" }), await drain(store)]).toEqual([["later"], ["later"]]);
  });

  test.each(["sync", "async"])("waits for a message, and ends quietly at its signal, with %s flush", async (flush) => {
    const store = await storeWith(["t"], { flush });
    const stop = new AbortController();
    const loop = store.consume({ topic: "t", group: "g", signal: stop.signal });
    const first = loop.next();
    await fill(store, "t", ["a"]);
    expect((await first).value.body.toString()).toBe("a");
    await expect(drain(store)).rejects.toMatchObject(withCode("GROUP_BUSY"));
    const second = loop.next();
    setImmediate(() => stop.abort());
    expect([(await second).done, store.committedOffset(AT), await drain(store)]).toEqual([true, 1, []]);
  });

  test.each([
    ["TOPIC_NOT_FOUND", (store) => store.deleteTopic("t")],
    ["STORE_CLOSED", (store) => store.close()],
  ])("wakes with %s", async (code, end) => {
    const store = await storeWith(["t"]);
    await Promise.all([expect(drain(store, { follow: true })).rejects.toMatchObject(withCode(code)), end(store)]);
  });

  test("yields no more of a batch once its topic is deleted, and commits nothing to the successor", async () => {
    const store = await storeWith(["t"]);
    await fill(store, "t", numbered("old", 5));
    const loop = store.consume({ topic: "t", group: "g" });
    await loop.next();
    await store.deleteTopic("t");
    await store.createTopic("t", { queues: 1 });
    await fill(store, "t", ["new"]);
    await expect(loop.next()).rejects.toMatchObject(withCode("TOPIC_NOT_FOUND"));
    expect(await drain(store)).toEqual(["new"]);
  });

  test("yields no more of a batch after a purge, and follows a commit made by hand", async () => {
    const store = await storeWith(["t"]);
    await fill(store, "t", numbered("old", 5));
    const loop = store.consume({ topic: "t", group: "g" });
    const next = async () => (await loop.next()).value.body.toString();
    await next();
    await store.commitOffset({ ...AT, offset: 3 });
    expect(await next()).toBe("old3");
    await store.purgeTopic("t");
    await fill(store, "t", ["new"]);
    expect(await next()).toBe("new");
  });
});

test("a deleted group has no offsets", async () => {
  const store = await storeWith(["t"]);
  await store.commitOffset({ ...AT, offset: 0 });
  expect([await store.deleteGroup("g"), await store.deleteGroup("g")]).toEqual([{ existed: true }, { existed: false }]);
  expect((await open(killedCopy(store))).listGroups()).toEqual([]);
});

describe("a delayed message", () => {
  const pass = async (store, clock, durationMs) => {
    await clock.advance(durationMs);
    await store.flush();
  };

  test("arrives when due and no sooner, as it was sent, and once across a restart", async () => {
    const clock = new SimulatedClock();
    let store = await storeWith(["t"], { clock });
    const sent = { tag: "x", keys: ["k"], properties: { a: "b" } };
    await store.append({ topic: "t", body: "5 s", delayLevel: 2, ...sent });
    await store.append({ topic: "t", body: "2 h", delayLevel: 99 });
    await pass(store, clock, 4999);
    expect(bodiesOf(store, "t")).toEqual([]);
    await pass(store, clock, 1);
    expect(readAll(store, "t")).toEqual([expect.objectContaining({ body: Buffer.from("5 s"), ...sent })]);

    await store.close();
    await clock.advance(7_200_000);
    store = await open(store.dir, { clock, background: false });
    await pass(store, clock, 2000);
    expect(bodiesOf(store, "t")).toEqual(["5 s"]);
    store = await reopen(store, { clock });
    await pass(store, clock, 0);
    expect(bodiesOf(store, "t")).toEqual(["5 s", "2 h"]);
  });

  test.each([
    ["deleted and made again", (store) => Promise.all([store.deleteTopic("t"), store.createTopic("t", { queues: 1 })])],
    ["purged", (store) => store.purgeTopic("t")],
  ])("never arrives if its topic is %s, and holds up no other", async (_, remove) => {
    const store = await storeWith(["t"], { delayLevelsMs: [300] });
    const [parked, removed] = [fill(store, "t", numbered("old", 600), { delayLevel: 1 }), remove(store)];
    await Promise.all([parked, removed]);
    await store.append({ topic: "t", body: "new", delayLevel: 1 });
    await store.consume({ topic: "t", group: "g" }).next();
    expect(bodiesOf(store, "t")).toEqual(["new"]);
  });
});
