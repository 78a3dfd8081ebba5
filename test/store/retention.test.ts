import { readdirSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import {
  bodiesOf,
  fill,
  filesUnder,
  killedCopy,
  numbered,
  open,
  overwrite,
  queueFile,
  readAll,
  reopen,
  storeWith,
  withCode,
} from "../support/stores.js";

const logFiles = (store) => filesUnder(join(store.dir, "commitlog")).sort();
const bounds = (store, topic) =>
  store.topicInfo(topic).queueDetails.map(({ minOffset, maxOffset }) => [minOffset, maxOffset])[0];

/** The store's chores run once a second. */
const soon = (clock, check) => vi.waitFor(() => clock.advance(1000).then(check), { timeout: 60_000, interval: 5 });

async function rebuilt(store) {
  await store.close();
  for (const name of ["consumequeue", "index"]) rmSync(join(store.dir, name), { recursive: true });
  return open(store.dir, { background: false });
}

describe("the store's retention", () => {
  test("is off unless it is asked for", async () => {
    const clock = new SimulatedClock();
    const store = await storeWith(["t"], { clock });
    await fill(store, "t", numbered("m", 300));
    for (const path of logFiles(store)) utimesSync(path, 1, 1);
    await clock.advance(5000);
    expect(bodiesOf(await reopen(store), "t")).toHaveLength(300);
  });

  test("by age takes the leading old files, with their queue and index files, and keeps the numbering", async () => {
    const clock = new SimulatedClock({ nowMs: Date.now() });
    let store = await storeWith(["idle", "t"], { clock, retentionMs: 3_600_000 });
    await fill(store, "idle", numbered("m", 25));
    await fill(store, "t", numbered("m", 300));
    const [files, indexFiles] = [logFiles(store), readdirSync(join(store.dir, "index")).length];
    for (const index of [0, 1, 3]) utimesSync(files[index], 1, 1);
    await soon(clock, () => expect(logFiles(store)).toEqual(files.slice(2)));
    await store.reclaimed();

    const [first] = bounds(store, "t");
    expect(readAll(store, "t")[0].physicalOffset).toBe(16_384);
    expect(readdirSync(join(store.dir, "consumequeue/t/0"))).toHaveLength(30 - Math.floor(first / 10));
    expect(readdirSync(join(store.dir, "index")).length).toBeLessThan(indexFiles);
    expect(store.queryByKey({ topic: "t", key: "m0" })).toEqual([]);
    const { bytes } = store.topicInfo("t");
    store = await rebuilt(store);
    expect([bodiesOf(store, "t"), store.topicInfo("t").bytes]).toEqual([numbered("m", 300 - first, first), bytes]);
    expect((await store.append({ topic: "idle", body: "next" })).queueOffset).toBe(25);
    expect(readAll(await open(killedCopy(store)), "idle")).toMatchObject([{ queueOffset: 25 }]);
  });

  test("by size keeps the log within it, but never takes the newest file", async () => {
    const clock = new SimulatedClock();
    let store = await storeWith(["t"], { clock, retentionBytes: 20_000 });
    await fill(store, "t", numbered("m", 400));
    await soon(clock, () => expect(logFiles(store).length).toBeLessThanOrEqual(3));
    const { minOffset, maxOffset } = store.stats().commitLog;
    expect(maxOffset - minOffset).toSatisfy((bytes) => bytes <= 20_000 && bytes > 20_000 - 8192);
    store = await reopen(store, { clock, retentionBytes: 1 });
    await soon(clock, () => expect(logFiles(store)).toHaveLength(1));
    expect(bodiesOf(store, "t").at(-1)).toBe("m399");
  });
});

describe("a topic's own retention", () => {
  test("drops its old messages and nothing else, through a kill and a rebuild", async () => {
    const clock = new SimulatedClock();
    const store = await storeWith(["t", "other"], { clock });
    await store.updateTopic("t", { retentionMs: 600_000 });
    for (const topic of ["t", "other"]) await fill(store, topic, numbered("old", 25));
    await store.append({ topic: "t", body: "parked", delayLevel: 18 });
    await clock.advance(590_000);
    await fill(store, "t", ["young"]);
    expect(bounds(store, "t")).toEqual([0, 26]);
    await soon(clock, () => expect(bounds(store, "t")).toEqual([25, 26]));
    await store.reclaimed();
    for (const each of [await open(killedCopy(store), { background: false }), await rebuilt(store)]) {
      expect([bodiesOf(each, "t"), bounds(each, "t"), bounds(each, "other")]).toEqual([["young"], [25, 26], [0, 25]]);
      expect([bodiesOf(each, "SCHEDULE_TOPIC_XXXX", 17), each.topicInfo("t").retentionMs]).toEqual([
        ["parked"],
        600_000,
      ]);
    }
  });

  test("cannot be longer than the store's, can be lifted, and does not pass to a successor", async () => {
    const store = await storeWith(["t"], { retentionMs: 5000 });
    await expect(store.updateTopic("t", { retentionMs: 5001 })).rejects.toMatchObject(withCode("INVALID_ARGUMENT"));
    await store.updateTopic("t", { retentionMs: 10 });
    expect((await store.updateTopic("t", { retentionMs: null })).retentionMs).toBeUndefined();
    await store.updateTopic("t", { retentionMs: 10 });
    await store.deleteTopic("t");
    expect((await store.createTopic("t")).retentionMs).toBeUndefined();
  });
});

test.each([false, true])(
  "a purge keeps the topic, its groups and its numbering, through a kill and a rebuild (erase: %s)",
  async (erase) => {
    const store = await storeWith(["t", "other"]);
    await fill(store, "other", ["kept"]);
    const old = await fill(store, "t", numbered("old", 35));
    await store.commitOffset({ topic: "t", group: "g", queueId: 0, offset: 3 });
    const version = store.dataVersion;
    const purge = await store.purgeTopic("t", { erase });
    await purge.reclaimed;
    expect([purge.messages, store.dataVersion, readdirSync(join(store.dir, "consumequeue/t/0")).length]).toEqual([
      35,
      version,
      1,
    ]);
    for (const each of [await open(killedCopy(store)), await rebuilt(store)]) {
      expect(each.topicInfo("t")).toMatchObject({ messages: 0, bytes: 0, lag: [{ group: "g", unread: 0 }] });
      expect([each.queryByKey({ topic: "t", key: "old34" }), each.queryById(old[34].msgId)]).toEqual([[], undefined]);
      await fill(each, "t", ["new"]);
      expect([readAll(each, "t"), bodiesOf(each, "other")]).toMatchObject([[{ queueOffset: 35 }], ["kept"]]);
    }
  },
);

test("expiry takes no live message for the sake of a zeroed stretch of its queue", async () => {
  const clock = new SimulatedClock();
  let store = await storeWith(["t"]);
  await fill(store, "t", numbered("m", 300));
  const live = readAll(store, "t").filter(({ physicalOffset }) => physicalOffset >= 8192);
  await store.close();
  for (const base of [2800, 3000]) overwrite(queueFile(store.dir, "t", base), 0, Buffer.alloc(200));
  store = await open(store.dir, { clock, retentionBytes: store.stats().commitLog.maxOffset - 1 });
  await soon(clock, () => expect(store.stats().commitLog.minOffset).toBe(8192));
  await store.reclaimed();
  expect(readAll(store, "t")).toEqual(live);
});
