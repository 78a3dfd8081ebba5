import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { SimulatedClock, SimulatedDisk } from "../../src/entries/testing.js";
import { openStore, verifyStore } from "../../src/index.js";
import { systemClock } from "../../src/os/clock.js";
import { keyHashBytes, tagHashBytes } from "../crash/harness/messages.js";
import { simulatedStore } from "../support/simulated.js";
import * as Stores from "../support/stores.js";

const { fill, filesContaining, numbered, SMALL, storeWith, texts } = Stores;
const found = (store, topic, key) => texts(store.queryByKey({ topic, key, max: 10_000 }));
const interleaved = (names) =>
  names.flatMap((name) => ["t", "kept"].map((topic) => ({ topic, body: name, keys: [name, "all"] })));

/** Each index file's slots, and its entries' hashes and links. */
function readIndex(dir) {
  return Stores.filesUnder(join(dir, "index")).map((path) => {
    const bytes = readFileSync(path);
    const slots = Array.from({ length: SMALL.indexSlots }, (_, slot) => bytes.readInt32BE(40 + 4 * slot));
    const entries = Array.from({ length: bytes.readInt32BE(36) }, (_, entry) => {
      const at = 40 + 4 * SMALL.indexSlots + 20 * entry;
      return { hash: bytes.readInt32BE(at), previous: bytes.readInt32BE(at + 16) };
    });
    return { slots, entries };
  });
}

describe("erasure clears key hashes", () => {
  const WAYS = {
    "a deletion": (store) => store.deleteTopic("t", { erase: true }),
    "a purge": (store) => store.purgeTopic("t", { erase: true }),
    "a key": (store) => store.eraseByKey({ topic: "t", key: "all" }),
  };

  test.each(Object.entries(WAYS))("after %s, and leaves no link that tells their slots", async (_, erase) => {
    const store = await storeWith(["t", "kept"]);
    const names = numbered("person-", 60);
    await store.appendBatch(interleaved(names));
    const holding = () => [...names, "all"].flatMap((key) => filesContaining(store.dir, keyHashBytes("t", key)));
    expect(holding().length).toBeGreaterThan(60);

    await (
      await erase(store)
    ).reclaimed;
    expect([holding(), found(store, "kept", "all")]).toEqual([[], names]);
    expect(names.flatMap((key) => found(store, "kept", key))).toEqual(names);
    await store.close();
    const files = readIndex(store.dir);
    expect(files.flatMap(({ entries }) => entries.filter(({ hash }) => hash === -1))).toEqual(
      new Array(120).fill({ hash: -1, previous: 0 }),
    );
    for (const { slots, entries } of files) {
      const links = [...slots, ...entries.map(({ previous }) => previous)];
      expect(links.filter((entry) => entries[entry].hash === -1)).toEqual([]);
    }
    expect((await verifyStore({ dir: store.dir })).faults).toEqual([]);
  });

  test("while appends join the same chains", async () => {
    let [monotonicMs, appended, isAppending] = [0, 0, false];
    // Keys that differ only in "Aa" and "BB" have one hash.
    const keyOf = (twin, number) => `${twin}${number}-key`;
    const clock = {
      ...systemClock,
      // Every look finds a slice of work used up, and each time the erasure gives way, an append comes.
      monotonicMs: () => ++monotonicMs,
      nextTurn: () => systemClock.nextTurn().then(() => isAppending && appendOnceOverwritten()),
    };
    const store = await storeWith(["t"], {
      clock,
      indexSlots: 400_000,
      indexEntries: 2000,
      commitLogFileSize: 2 ** 18,
    });
    const appendOnceOverwritten = () => {
      const { scannedBytes, totalBytes } = store.stats().erasure;
      if (totalBytes === 0 || scannedBytes < totalBytes || appended === 200) return;
      void store.append({ topic: "t", body: "new", keys: keyOf("Aa", appended++) });
    };
    await store.appendBatch(numbered("", 200).map((n) => ({ topic: "t", body: "old", keys: keyOf("Aa", n) })));
    await store.appendBatch(numbered("", 200).map((n) => ({ topic: "t", body: "x", keys: [keyOf("BB", n), "x"] })));
    isAppending = true;
    await (
      await store.eraseByKey({ topic: "t", key: "x" })
    ).reclaimed;
    isAppending = false;
    await store.flush();
    expect(appended).toBeGreaterThan(20);
    for (const n of numbered("", appended)) expect(found(store, "t", keyOf("Aa", n))).toEqual(["old", "new"]);
  });

  test("of messages whose log files have expired, and of those that a crash left beyond the index's count", async () => {
    const options = { indexEntries: 1000, retentionBytes: 8192 };
    const first = await simulatedStore(["t", "kept"], options);
    await fill(first.store, "t", ["expired"]);
    await first.store.appendBatch(numbered("", 8).map(() => ({ topic: "kept", body: Buffer.alloc(3000), keys: "k" })));
    await first.wait(12_000);
    expect(first.store.stats().commitLog.minOffset).toBeGreaterThan(0);
    await fill(first.store, "t", ["unsaved"]);
    await first.store.deleteTopic("t");
    const holding = (machine) =>
      ["expired", "unsaved"].flatMap((key) => machine.filesContaining(keyHashBytes("t", key)));
    expect(holding(first)).toHaveLength(2);

    const next = await first.afterKill();
    await (
      await next.store.eraseDeleted("t")
    ).reclaimed;
    expect(holding(next)).toEqual([]);
  });

  test("and a power cut at any of its writes loses no other key", async () => {
    const clock = new SimulatedClock();
    const disk = new SimulatedDisk({ seed: 3, clock });
    const options = { dir: "/store", ...SMALL, commitLogFileSize: 2 ** 17, indexSlots: 3, indexEntries: 2000 };
    const store = await openStore({ ...options, disk, clock });
    for (const name of ["t", "kept"]) await store.createTopic(name, { queues: 1 });
    const names = numbered("person-", 120);
    await store.appendBatch(interleaved(names));
    const { reclaimed } = await store.deleteTopic("t", { erase: true });

    const images = [];
    const stop = disk.watch(({ call, path }) => {
      if (!path.includes("/index/") || call !== "sync") return;
      for (let image = 0; image < 4; image++) images.push(disk.afterPowerLoss({ clock: new SimulatedClock() }));
    });
    await reclaimed.finally(stop);
    expect(images.length).toBeGreaterThanOrEqual(12);
    for (const image of images) {
      const where = { ...options, disk: image, clock: new SimulatedClock() };
      const { faults } = await verifyStore({ dir: "/store", disk: image });
      expect(faults.filter(({ kind }) => kind === "index")).toEqual([]);
      const next = await openStore(where);
      expect(found(next, "kept", "all")).toEqual(names);
      await next.reclaimed();
      expect(names.flatMap((key) => found(next, "kept", key))).toEqual(names);
      const [{ name }] = image.list("/store/index");
      expect(names.filter((key) => image.readFile(`/store/index/${name}`).includes(keyHashBytes("t", key)))).toEqual(
        [],
      );
    }
  });
});

test("packing clears the key hashes of what it drops", async () => {
  const { store, filesContaining } = await simulatedStore(["t", "kept"]);
  const names = numbered("person-", 60);
  await store.appendBatch(interleaved(names).map((each) => ({ ...each, properties: { pad: ".".repeat(400) } })));
  const holding = () => names.flatMap((key) => filesContaining(keyHashBytes("t", key)));
  expect(holding()).toHaveLength(60);
  await store.deleteTopic("t");
  await store.compact();
  expect([holding(), found(store, "kept", "all")]).toEqual([[], names]);
});

describe.each([false, true])("erasure clears tag hashes, with consumeQueueExt %s", (consumeQueueExt) => {
  const tagged = (store, topic) =>
    texts(store.read({ topic, queueId: 0, offset: 0, max: 99, tag: "harmless" }).messages);
  const WAYS = {
    "a purge": [(store) => store.purgeTopic("t", { erase: true }), []],
    "a key": [(store) => store.eraseByKey({ topic: "t", key: "ann" }), ["bob", "bob"]],
    "a purge that was packed": [
      (store) =>
        store
          .purgeTopic("t")
          .then(() => store.compact())
          .then(() => store.eraseDeleted("t")),
      [],
    ],
  };

  test.each(Object.entries(WAYS))("durably, after %s", async (_, [erase, leftInTopic]) => {
    const machine = await simulatedStore(["t", "kept", "%DLQ%g"], { consumeQueueExt });
    const { store } = machine;
    for (const key of ["ann", "bob", "ann", "bob", "ann"]) {
      const message = { body: key, keys: key, tag: key === "ann" ? "diagnosis" : "harmless" };
      await store.append({ ...message, topic: "t" });
      const properties = { RETRY_TOPIC: key === "ann" ? "t" : "kept" };
      await store.append({ ...message, topic: "%DLQ%g", properties });
    }
    await machine.wait(40_000);
    expect(machine.filesContaining(tagHashBytes("diagnosis"))).toHaveLength(2);
    await (
      await erase(store)
    ).reclaimed;

    const next = await machine.afterPowerLoss()();
    expect(next.filesContaining(tagHashBytes("diagnosis"))).toEqual([]);
    expect([tagged(next.store, "t"), tagged(next.store, "%DLQ%g")]).toEqual([leftInTopic, ["bob", "bob"]]);
    expect((await verifyStore({ dir: "/store", disk: next.disk })).faults).toEqual([]);
  });

  test("of a queue's last message, whose log file had expired before its key was erased", async () => {
    const machine = await simulatedStore(["t", "kept"], { consumeQueueExt, retentionBytes: 8192 });
    const { store } = machine;
    await store.append({ topic: "t", body: "ann", keys: "ann", tag: "diagnosis" });
    await store.appendBatch(numbered("", 8).map(() => ({ topic: "kept", body: Buffer.alloc(3000) })));
    await machine.wait(40_000);
    expect(machine.filesContaining(tagHashBytes("diagnosis"))).toHaveLength(1);

    const { messages, reclaimed } = await store.eraseByKey({ topic: "t", key: "ann" });
    await reclaimed;

    const next = await machine.afterPowerLoss()();
    expect([messages, next.filesContaining(tagHashBytes("diagnosis"))]).toEqual([0, []]);
    expect((await verifyStore({ dir: "/store", disk: next.disk })).faults).toEqual([]);
  });

  test("and key hashes, in the files that it removes, which no power cut brings back", async () => {
    const machine = await simulatedStore(["t", "%DLQ%g"], {
      consumeQueueExt,
      consumeQueueFileSize: 40,
      indexEntries: 4,
    });
    const { store } = machine;
    const copy = { topic: "%DLQ%g", tag: "diagnosis", keys: "ann", properties: { RETRY_TOPIC: "t" } };
    await store.appendBatch(numbered("", 9).map((body) => ({ ...copy, body })));
    await store.appendBatch(numbered("", 4).map((keys) => ({ topic: "t", keys, body: Buffer.alloc(3000) })));
    await machine.wait(40_000);
    const holding = (each) => [tagHashBytes("diagnosis"), keyHashBytes("%DLQ%g", "ann")].map(each.filesContaining);
    expect(holding(machine).map(({ length }) => length > 0)).toEqual([true, true]);

    const { reclaimed } = await store.deleteTopic("t", { erase: true });
    await reclaimed;

    for (let cuts = 0; cuts < 12; cuts++) {
      const next = await machine.afterPowerLoss()();
      await next.store.reclaimed();
      expect(holding(next)).toEqual([[], []]);
    }
  });
});
