import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import { describeEachMapper } from "../os/mappers.js";
import {
  bodiesOf,
  fill,
  filesUnder,
  killedCopy,
  numbered,
  open,
  readAll,
  reopen,
  storeWith,
  texts,
} from "../support/stores.js";

describeEachMapper("a store", (mapper) => {
  test.each(["sync", "async"])(
    "gives back what was appended, across files and restarts, with %s flush",
    async (flush) => {
      let store = await storeWith(["a", "b"], { mapper, flush });
      const bodies = numbered("message ", 300);
      for (const body of bodies) await Promise.all(["a", "b"].map((topic) => store.append({ topic, body })));
      const killed = await open(killedCopy(store), { mapper });
      store = await reopen(store, { mapper });
      for (const each of [store, killed]) expect([bodiesOf(each, "a"), bodiesOf(each, "b")]).toEqual([bodies, bodies]);
      expect(store.recovery).toMatchObject({ lastStop: "clean", replayedMessages: 0, warnings: [] });
      expect(killed.recovery).toMatchObject({ lastStop: "unclean", tornTail: undefined, warnings: [] });
      expect((await store.append({ topic: "a", body: "next" })).queueOffset).toBe(300);
    },
  );
});

describe("a message", () => {
  test("keeps its tag, keys and properties, and its bytes are the caller's", async () => {
    const store = await storeWith(["__proto__"]);
    const properties = JSON.parse('{"__proto__":"p","名":"值"}');
    const body = Buffer.from([0, 1, 2, 255]);
    const pending = store.append({ topic: "__proto__", body, tag: "退款", keys: ["k1", "k2"], properties });
    body.fill(9);
    const result = await pending;
    const [message] = readAll(store, "__proto__");
    await store.deleteTopic("__proto__");
    await store.close();
    expect(message).toMatchObject({ ...result, body: Buffer.from([0, 1, 2, 255]), tag: "退款", keys: ["k1", "k2"] });
    expect(Object.entries(message.properties)).toEqual(Object.entries(properties));
  });

  test("may be empty, or as large as the limit", async () => {
    const store = await storeWith(["t"], { commitLogFileSize: 5 * 2 ** 20 });
    const large = Buffer.alloc(4 * 2 ** 20, "xy");
    await store.appendBatch(["", large, large].map((body) => ({ topic: "t", body })));
    const bodies = readAll(await open(killedCopy(store)), "t").map(({ body }) => body);
    expect([bodies[0].length, bodies[1].equals(large), bodies[2].equals(large)]).toEqual([0, true, true]);
  });

  test("of a retry topic with a long name gets a V2 record", async () => {
    const topic = `%RETRY%${"g".repeat(248)}`;
    const store = await storeWith([topic]);
    await store.append({ topic, body: "x" });
    expect(readFileSync(filesUnder(join(store.dir, "commitlog"))[0]).readUInt32BE(4)).toBe(0xdaa320ab);
    expect(bodiesOf(await open(killedCopy(store)), topic)).toEqual(["x"]);
  });

  test("is not readable before it is durable, with sync flush", async () => {
    const store = await storeWith(["t"]);
    const pending = store.append({ topic: "t", body: "x", keys: "k" });
    expect([bodiesOf(store, "t"), store.queryByKey({ topic: "t", key: "k" })]).toEqual([[], []]);
    await pending;
    expect(bodiesOf(store, "t")).toEqual(["x"]);
  });

  test("goes to the topic's queues in turn", async () => {
    const store = await storeWith([]);
    await store.createTopic("t", { queues: 3 });
    expect((await fill(store, "t", numbered("m", 7))).map(({ queueId }) => queueId)).toEqual([0, 1, 2, 0, 1, 2, 0]);
  });
});

describe("reading", () => {
  test.each([false, true])(
    "filters by tag, also where two tags share a hash (extension files: %s)",
    async (consumeQueueExt) => {
      const options = { consumeQueueExt, consumeQueueExtFileSize: 100 };
      let store = await storeWith(["t"], options);
      const tags = ["Aa", "BB", undefined, "C"];
      const append = (first) =>
        store.appendBatch(numbered("", 20, first).map((body) => ({ topic: "t", body, tag: tags[body % 4] })));
      await append(0);
      store = await open(killedCopy(store), options);
      await append(20);
      store = await reopen(store);
      const read = (tag) => texts(store.read({ topic: "t", queueId: 0, tag, max: 100 }).messages).map(Number);
      expect(read("Aa")).toEqual([0, 4, 8, 12, 16, 20, 24, 28, 32, 36]);
      expect(read(["BB", "C"])).toHaveLength(20);
      expect(store.read({ topic: "t", queueId: 0, tag: "none" })).toMatchObject({ messages: [], nextOffset: 40 });
      expect(existsSync(join(store.dir, "consumequeue_ext/t/0"))).toBe(consumeQueueExt);
      await store.deleteTopic("t");
      expect(existsSync(join(store.dir, "consumequeue_ext/t"))).toBe(false);
    },
  );

  test("stops at max and at maxBytes, and moves an offset beyond the end back to it", async () => {
    const store = await storeWith(["t"]);
    await fill(store, "t", numbered("m", 50));
    const read = (options) => store.read({ topic: "t", queueId: 0, ...options });
    expect(
      [read({}), read({ max: 3, offset: 4 }), read({ maxBytes: 1 }), read({ offset: 99 })].map((r) => r.nextOffset),
    ).toEqual([32, 7, 1, 50]);
  });

  test("by key finds the newest, across index files, restarts and a rebuild, and no other topic's", async () => {
    let store = await storeWith(["t", "u"]);
    for (const topic of ["t", "u"])
      await store.appendBatch(numbered(topic, 100).map((body) => ({ topic, body, keys: [body, "Aa", "Aa"] })));
    const check = () => {
      expect(texts(store.queryByKey({ topic: "t", key: "t7" }))).toEqual(["t7"]);
      expect(texts(store.queryByKey({ topic: "t", key: "Aa", max: 40 }))).toEqual(numbered("t", 40, 60));
      expect([store.queryByKey({ topic: "t", key: "u7" }), store.queryByKey({ topic: "t", key: "BB" })]).toEqual([
        [],
        [],
      ]);
    };
    check();
    store = await open(killedCopy(store));
    check();
    await store.close();
    rmSync(join(store.dir, "index"), { recursive: true });
    store = await open(store.dir, { readOnly: true });
    check();
    store = await reopen(store);
    check();
    expect(store.recovery).toMatchObject({ rebuiltIndex: true, rebuiltQueues: false });
  });

  test("by time finds the first message at or after it", async () => {
    const clock = new SimulatedClock({ nowMs: 1_000_000 });
    const store = await storeWith(["t"], { clock });
    for (const body of numbered("m", 10)) {
      await store.append({ topic: "t", body, keys: "k" });
      await clock.advance(700);
    }
    const at = (timeMs) => store.offsetByTime({ topic: "t", queueId: 0, timeMs });
    expect([at(0), at(1_001_400), at(1_001_401), at(2_000_000)]).toEqual([0, 2, 3, 10]);
    expect(texts(store.queryByKey({ topic: "t", key: "k", fromMs: 1_001_400, toMs: 1_002_800 }))).toEqual([
      "m2",
      "m3",
      "m4",
    ]);
  });

  test("by id does not take a record that is only part of a body", async () => {
    const model = await storeWith(["t"]);
    await model.append({ topic: "t", body: Buffer.alloc(0), properties: { p: "x".repeat(20) } });
    const forged = await model.append({ topic: "t", body: "forged" });
    const at = readAll(model, "t")[1].physicalOffset;
    const record = readFileSync(filesUnder(join(model.dir, "commitlog"))[0]).subarray(at, at + 118);

    const store = await storeWith(["t"]);
    const real = await store.append({ topic: "t", body: Buffer.concat([Buffer.alloc(at - 88), record]) });
    await store.append({ topic: "t", body: "second" });
    expect(model.queryById(forged.msgId).body.toString()).toBe("forged");
    expect(store.queryById(forged.msgId)).toBeUndefined();
    expect(store.queryById(real.msgId.toLowerCase()).queueOffset).toBe(0);
  });
});

describe("files", () => {
  test("keep the sizes they have, whatever the options say later", async () => {
    let store = await storeWith(["t"]);
    await fill(store, "t", numbered("m", 100));
    await store.close();
    for (const forgets of [false, true]) {
      if (forgets) rmSync(join(store.dir, "jettison"), { recursive: true });
      store = await open(store.dir, { commitLogFileSize: 65_536, consumeQueueFileSize: 4000 });
      await fill(store, "t", numbered("n", 100));
      await store.close();
      const sizes = (name) => [...new Set(filesUnder(join(store.dir, name)).map((path) => statSync(path).size))];
      expect([sizes("commitlog"), sizes("consumequeue")]).toEqual([[8192], [200]]);
    }
  });

  test("show a clean stop as RocketMQ's do", async () => {
    const store = await storeWith(["t"]);
    expect(readdirSync(store.dir)).toContain("abort");
    await Promise.all([store.close(), store.close()]);
    expect(readdirSync(store.dir)).not.toContain("abort");
    expect([readFileSync(join(store.dir, "lock"), "utf8"), statSync(join(store.dir, "checkpoint")).size]).toEqual([
      "lock",
      4096,
    ]);
    expect(store.stats()).toMatchObject({ mappedFiles: 0, mappedBytes: 0 });
  });

  test("of 20,000 queues work under the default limits, with no descriptor each", async () => {
    let store = await storeWith([], { flush: "async", commitLogFileSize: 2 ** 24, consumeQueueFileSize: 6_000_000 });
    await store.createTopic("wide", { queues: 20_000 });
    const descriptors = readdirSync("/dev/fd").length;
    for (let index = 0; index < 20_000; index++) await store.append({ topic: "wide", body: `m${index}` });
    expect(readdirSync("/dev/fd").length).toBeLessThan(descriptors + 20);
    store = await reopen(store, { maxMappedFiles: 500 });
    expect(numbered("", 20_000).filter((id) => bodiesOf(store, "wide", Number(id))[0] !== `m${id}`)).toEqual([]);
    expect(store.stats().mappedFiles).toBeLessThanOrEqual(500);
    await (
      await store.deleteTopic("wide")
    ).reclaimed;
    expect(filesUnder(store.dir).length).toBeLessThan(20);
  }, 400_000);
});
