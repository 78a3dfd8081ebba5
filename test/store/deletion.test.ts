import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { SimulatedClock, SimulatedDisk } from "../../src/entries/testing.js";
import { describeEachMapper, kernelMappings } from "../os/mappers.js";
import {
  bodiesOf,
  fill,
  killedCopy,
  numbered,
  open,
  readAll,
  recordingLogger,
  reopen,
  storeWith,
  withCode,
} from "../support/stores.js";

const topicTable = (store) => JSON.parse(readFileSync(join(store.dir, "config/topics.json"), "utf8"));
const names = (store) => store.listTopics().map(({ name }) => name);

/** Leaves the topic's queues with no config, as Java can. */
async function withOrphan(store, name) {
  await store.close();
  const table = topicTable(store);
  delete table.topicConfigTable[name];
  writeFileSync(join(store.dir, "config/topics.json"), JSON.stringify(table));
  return open(store.dir, { background: false });
}

describe("a deleted topic", () => {
  test("is closed at once, and yields nothing by any path, after a kill or a rebuild either", async () => {
    const store = await storeWith(["t", "t2", "%DLQ%g"]);
    const old = await fill(store, "t", numbered("old", 100));
    await fill(store, "t2", numbered("other", 20));
    await fill(store, "%DLQ%g", ["t-copy"], { properties: { RETRY_TOPIC: "t" } });
    await fill(store, "%DLQ%g", ["t2-copy"], { properties: { RETRY_TOPIC: "t2" } });
    old.push(await store.append({ topic: "t", body: "parked", delayLevel: 18 }));
    await store.commitOffset({ topic: "t", group: "g", queueId: 0, offset: 100 });

    const deleting = store.deleteTopic("t");
    await expect(store.append({ topic: "t", body: "late" })).rejects.toMatchObject(withCode("TOPIC_NOT_FOUND"));
    expect(await deleting).toMatchObject({ topic: "t", existed: true, queues: 1, messages: 100, swept: [] });
    await store.createTopic("t", { queues: 1 });
    await fill(store, "t", numbered("new", 5));
    await store.reclaimed();

    const rebuilt = killedCopy(store);
    for (const name of ["consumequeue", "index"]) rmSync(join(rebuilt, name), { recursive: true });
    for (const each of [
      store,
      await open(killedCopy(store)),
      await open(rebuilt, { readOnly: true }),
      await open(rebuilt),
    ]) {
      expect(readAll(each, "t").map(({ queueOffset, body }) => `${queueOffset} ${body}`)).toEqual(
        numbered("", 5).map((n) => `${n} new${n}`),
      );
      expect(old.filter(({ msgId }) => each.queryById(msgId))).toEqual([]);
      expect(each.queryByKey({ topic: "t", key: "old7" })).toEqual([]);
      expect(each.committedOffset({ topic: "t", group: "g", queueId: 0 })).toBeUndefined();
      expect([bodiesOf(each, "SCHEDULE_TOPIC_XXXX", 17), bodiesOf(each, "%DLQ%g")]).toEqual([[], ["t2-copy"]]);
      expect(bodiesOf(each, "t2")).toEqual(numbered("other", 20));
    }
  });

  test("can be made again at once, 200 times over", async () => {
    const store = await storeWith([], { flush: "async" });
    for (let round = 0; round < 200; round++) {
      await Promise.all([store.deleteTopic("t"), store.createTopic("t", { queues: 1 })]);
      await store.append({ topic: "t", body: `m${round}` });
      expect(bodiesOf(store, "t")).toEqual([`m${round}`]);
    }
    expect(bodiesOf(await reopen(store), "t")).toEqual(["m199"]);
  });

  test("raises the data version by one, in memory and on disk, and an absent one does not", async () => {
    const logger = recordingLogger();
    const store = await storeWith(["a", "b", "c"], { logger });
    const versions = () => [store.dataVersion.counter, topicTable(store).dataVersion.counter];
    expect(versions()).toEqual([3, 3]);
    expect((await store.deleteTopic("a")).dataVersion.counter).toBe(4);
    expect(versions()).toEqual([4, 4]);
    expect(await store.deleteTopic("a")).toMatchObject({ existed: false, queues: 0, messages: 0 });
    expect(versions()).toEqual([4, 4]);
    expect(logger.lines.filter(({ level }) => level === "warn")).toMatchObject([{ topic: "a" }]);
    expect((await store.deleteTopics(["b", "x", "c", "b"])).map(({ existed }) => existed)).toEqual([
      true,
      false,
      true,
      true,
    ]);
    expect([versions(), topicTable(store).topicConfigTable]).toEqual([[6, 6], {}]);
  });

  test("is in the history, with its caller and size", async () => {
    let store = await storeWith(["t"]);
    await fill(store, "t", ["a", "b"]);
    const { bytes } = store.topicInfo("t");
    const hold = store.holdQueueFile({ topic: "t", queueId: 0 });
    await store.deleteTopic("t", { caller: "10.0.0.5:4000" });
    expect(store.history()).toMatchObject([{ state: "unreadable" }]);
    hold.release();
    store = await reopen(store);
    const entry = { topic: "t", action: "delete", caller: "10.0.0.5:4000", messages: 2, bytes, state: "reclaimed" };
    expect([store.history({ topic: "t" }), store.history({ topic: "u" })]).toMatchObject([[entry], []]);
  });
});

test.each([
  ["in one call", (store, topics) => store.deleteTopics(topics)],
  ["side by side", (store, topics) => Promise.all(topics.map((topic) => store.deleteTopic(topic)))],
])("many topics that are deleted %s share their syncs, and each has its own data version", async (_, deleteAll) => {
  const syncsFor = async (count) => {
    const [clock, topics] = [new SimulatedClock(), numbered("t", count)];
    const disk = new SimulatedDisk({ seed: 1, clock });
    const store = await open("/store", { disk, clock });
    await Promise.all(topics.map((name) => store.createTopic(name)));
    await store.appendBatch(topics.map((topic) => ({ topic, body: "x" })));
    let syncs = 0;
    disk.watch(({ call }) => (syncs += /sync/i.test(call) ? 1 : 0));
    const versions = (await deleteAll(store, topics)).map(({ dataVersion }) => dataVersion.counter);
    expect(versions).toEqual(topics.map((_, index) => count + index + 1));
    return syncs;
  };
  const forOne = await syncsFor(1);
  expect([forOne > 0, await syncsFor(100)]).toEqual([true, forOne]);
});

describe("queues without a config", () => {
  test.each([
    ["cleanUnusedTopic", (store) => store.cleanUnusedTopic()],
    ["any deletion", (store) => store.deleteTopic("absent")],
  ])("are swept by %s, for good, and the schedule topic's never are", async (_, sweep) => {
    let store = await storeWith(["kept", "orphan"]);
    await fill(store, "orphan", ["a", "b"]);
    await store.append({ topic: "kept", body: "later", delayLevel: 18 });
    store = await withOrphan(store, "orphan");
    expect(store.listUnusedTopics()).toMatchObject([{ name: "orphan", queues: 1, messages: 2 }]);
    const { counter } = store.dataVersion;
    expect((await sweep(store)).swept).toEqual(["orphan"]);
    expect([readdirSync(join(store.dir, "consumequeue")), store.dataVersion.counter]).toEqual([
      ["SCHEDULE_TOPIC_XXXX"],
      counter,
    ]);

    await store.close();
    for (const name of ["consumequeue", "config"]) rmSync(join(store.dir, name), { recursive: true });
    store = await open(store.dir);
    expect([names(store), bodiesOf(store, "SCHEDULE_TOPIC_XXXX", 17)]).toEqual([["kept"], ["later"]]);
  });

  test("and their offsets do not pass to a new topic of that name", async () => {
    let store = await storeWith(["t"]);
    await fill(store, "t", ["a", "b"]);
    await store.commitOffset({ topic: "t", group: "g", queueId: 0, offset: 2 });
    store = await withOrphan(store, "t");
    expect(await store.createTopic("t", { queues: 1 })).toMatchObject({ created: true, messages: 0, groups: [] });
    expect((await store.append({ topic: "t", body: "new" })).queueOffset).toBe(0);
  });
});

test("a protected topic refuses deletion and purge, also after a restart, until that is lifted", async () => {
  let store = await storeWith(["a", "b"]);
  const [protecting, deleting] = [store.updateTopic("a", { protected: true }), store.deleteTopic("a")];
  await expect(deleting).rejects.toMatchObject(withCode("TOPIC_PROTECTED"));
  await protecting;
  store = await open(killedCopy(store));
  await expect(store.deleteTopics(["b", "a"])).rejects.toMatchObject(withCode("TOPIC_PROTECTED"));
  await expect(store.purgeTopic("a")).rejects.toMatchObject(withCode("TOPIC_PROTECTED"));
  expect(names(store)).toEqual(["a", "b"]);
  await store.updateTopic("a", { protected: false });
  expect((await store.deleteTopic("a")).existed).toBe(true);
});

describeEachMapper("a deleted topic's files", (mapper) => {
  test("stay mapped and readable for a holder, until it lets go", async () => {
    const store = await storeWith(["t"], { mapper });
    await fill(store, "t", ["a"]);
    const hold = store.holdQueueFile({ topic: "t", queueId: 0 });
    const [entry, { mappedFiles }] = [hold.read(0, 20), store.stats()];
    const { reclaimed } = await store.deleteTopic("t");
    await new Promise((resolve) => setTimeout(resolve, 20));
    expect([hold.read(0, 20), kernelMappings(join(store.dir, "jettison/trash")).length]).toEqual([entry, 1]);
    expect(store.stats()).toMatchObject({ mappedFiles, pendingReclaimBytes: 200 });
    hold.release();
    hold.release();
    await reclaimed;
    expect(store.stats()).toMatchObject({ mappedFiles: mappedFiles - 1, pendingReclaimBytes: 0 });
    expect(kernelMappings(join(store.dir, "jettison/trash"))).toEqual([]);
  });

  test("are taken from a holder after three seconds", async () => {
    const clock = new SimulatedClock();
    const store = await storeWith(["t"], { mapper, clock });
    await fill(store, "t", ["a"]);
    const hold = store.holdQueueFile({ topic: "t", queueId: 0 });
    const { reclaimed } = await store.deleteTopic("t");
    await clock.nextTurn();
    await clock.advance(2999);
    expect(hold.read(0, 20)).toHaveLength(20);
    await clock.advance(1);
    expect(() => hold.read(0, 20)).toThrow(expect.objectContaining(withCode("HOLD_REVOKED")));
    await reclaimed;
    expect(readdirSync(join(store.dir, "jettison/trash"))).toEqual([]);
  });

  test("are all unmapped, though it was being written, read and flushed", async () => {
    const store = await storeWith(["kept"], {
      mapper,
      flush: "async",
      flushIntervalMs: 1,
      commitLogFileSize: 2 ** 20,
      indexEntries: 100_000,
    });
    let [isRunning, kept] = [true, 0];
    const loop = async (step) => {
      while (isRunning) {
        await (async () => step())().catch((error) => expect(error.code).toBe("TOPIC_NOT_FOUND"));
        await new Promise(setImmediate);
      }
    };
    const loops = [
      () => fill(store, "t", numbered("m", 5)),
      () => readAll(store, "t"),
      () => store.flush(),
      () => fill(store, "kept", [`m${kept++}`]),
    ].map(loop);
    let deleted = 0;
    for (let round = 0; round < 40; round++) {
      await store.createTopic("t", { queues: 2 });
      await store.flush();
      await new Promise(setImmediate);
      deleted += (await store.deleteTopic("t")).messages;
    }
    isRunning = false;
    await Promise.all([...loops, store.reclaimed()]);
    expect(deleted).toBeGreaterThan(0);
    expect(kernelMappings(store.dir).filter((line) => /consumequeue\/t\/|trash|deleted/.test(line))).toEqual([]);
    expect([existsSync(join(store.dir, "consumequeue/t")), bodiesOf(store, "kept")]).toEqual([
      false,
      numbered("m", kept),
    ]);
  });
});
