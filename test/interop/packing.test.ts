import { expect } from "vitest";
import { handOverStore, openStore, restoreStore, verifyStore } from "../../src/index.js";
import { filesContaining, fingerprintOf } from "../support/stores.js";
import { forceJavaRebuild, javaEngine, jettison, SIZES } from "./support/engines.js";
import { bodies, inTopic, sampleMessages } from "./support/samples.js";
import { suiteForEachLine, test } from "./support/suite.js";

const KEPT = sampleMessages("kept", 200);
const AFTER = sampleMessages("kept", 4, { label: "after" });

/** Packed files with live records, with none, and one that was sealed early. */
async function packedStore(dir) {
  await using store = await openStore({ dir, ...SIZES, indexSlots: 100, indexEntries: 4000 });
  for (const topic of ["kept", "deleted", "purged"]) await store.createTopic(topic, { queues: 2 });
  const [deleted, purged] = ["deleted", "purged"].map((topic) => sampleMessages(topic, 200));
  await store.appendBatch(KEPT.slice(0, 100).flatMap((message, n) => [message, deleted[n], purged[n]]));
  await store.appendBatch([...deleted.slice(100), ...purged.slice(100)]);
  await store.appendBatch(KEPT.slice(100).flatMap((message, n) => [message, deleted[n]]));
  await store.deleteTopic("deleted");
  await store.purgeTopic("purged");
  await store.compact();
  await store.appendBatch(AFTER);
}

const LIVE = bodies([...KEPT, ...AFTER]).sort();
const INDEX = { maxHashSlotNum: 100, maxIndexNum: 4000 };
const keptIn = async (store) => bodies(inTopic(await store.readAll(), "kept")).sort();

suiteForEachLine("store", (line, sharedScope) => {
  const java = javaEngine(sharedScope, line);

  test("Java refuses a packed store and leaves its log alone", async ({ scope }) => {
    const dir = scope.tempDir();
    await packedStore(dir);
    const log = fingerprintOf(`${dir}/commitlog`);
    await expect(java(dir, { ...INDEX, stop: "kill" }, async () => {})).rejects.toThrow(/load/i);
    expect(fingerprintOf(`${dir}/commitlog`)).toEqual(log);
    expect(await jettison(dir, {}, keptIn)).toEqual(LIVE);
    expect((await verifyStore({ dir })).faults).toEqual([]);
  });

  test("Java serves a store that was restored from a backup of its own, without what either of us deleted", async ({
    scope,
  }) => {
    const [old, from, dir] = [scope.tempDir(), scope.tempDir(), scope.tempDir()];
    const [byJava, byUs] = ["by-java", "by-us"].map((topic) => sampleMessages(topic, 200));
    await java(old, INDEX, async (store) => {
      for (const topic of ["kept", "by-java", "by-us"]) await store.createTopic(topic, { queues: 2 });
      await store.put(KEPT.flatMap((message, n) => [message, byJava[n], byUs[n]]));
      await store.deleteTopic("by-java");
    });
    {
      await using store = await openStore({ dir: old, ...SIZES, indexSlots: 100, indexEntries: 4000 });
      await store.appendBatch(AFTER);
      await store.backup(from);
      await store.deleteTopic("by-us");
    }
    await restoreStore({ from, dir, removalsFrom: old });
    expect([filesContaining(from, "by-java"), filesContaining(`${dir}/commitlog`, "by-us")]).toEqual([[], []]);
    for (const pass of ["as left", "rebuilt"]) {
      expect(bodies(await java(dir, INDEX, (store) => store.readAll())).sort(), pass).toEqual(LIVE);
      forceJavaRebuild(dir);
    }
  });

  test("after a hand-over Java serves exactly the live messages, also from a rebuild", async ({ scope }) => {
    const dir = scope.tempDir();
    await packedStore(dir);
    expect((await handOverStore({ dir })).unpackedFiles).toBeGreaterThan(4);
    for (const pass of ["as left", "rebuilt"]) {
      const all = await java(dir, INDEX, (store) => store.readAll());
      expect(bodies(inTopic(all, "kept")).sort(), pass).toEqual(LIVE);
      // An emptied queue keeps its last place, with a body of zeros, so that its numbering goes on.
      expect(
        bodies(all).filter((body) => /deleted|purged/.test(body)),
        pass,
      ).toEqual([]);
      forceJavaRebuild(dir);
    }
    expect(await jettison(dir, {}, keptIn)).toEqual(LIVE);
  });
});
