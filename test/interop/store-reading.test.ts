import fs from "fs-extra";
import path from "node:path";
import { expect } from "vitest";
import { repairStore, verifyStore } from "../../src/index.js";
import { FIRST_FILE, flipBit, forceJavaRebuild, javaEngine, jettison, SIZES } from "./support/engines.js";
import { asStored, inTopic, sampleMessages, TAGS, writeEveryShape } from "./support/samples.js";
import { suiteForEachLine, test } from "./support/suite.js";

/** Every way to a message gives what `stored` has, in every field. */
async function expectToFind(store, stored) {
  expect(await store.readAll()).toEqual(stored);
  const queue = inTopic(stored, "orders").filter((message) => message.queueId === 1);
  for (const tag of TAGS.filter(Boolean)) {
    expect(await store.read("orders", 1, tag)).toEqual(queue.filter((message) => message.tag === tag));
  }
  for (const message of stored) expect(await store.queryById(message.msgId)).toEqual(message);
  const inLogOrder = stored.toSorted((a, b) => a.physicalOffset - b.physicalOffset);
  for (const { topic, keys } of stored) {
    for (const key of keys) {
      const withKey = inTopic(inLogOrder, topic).filter((message) => message.keys.includes(key));
      expect(await store.queryByKey(topic, key)).toEqual(withKey);
    }
  }
}

suiteForEachLine("store", (line, sharedScope) => {
  const java = javaEngine(sharedScope, line);

  /** Returns the messages as the writer itself reads them. */
  const fill = (engine, dir, options = {}) =>
    engine(dir, options, async (store) => {
      const written = await writeEveryShape(store, line);
      const stored = await store.readAll();
      expect(stored).toMatchObject(asStored(written));
      expect(stored.at(-1).physicalOffset).toBeGreaterThan(SIZES.commitLogFileSize);
      return stored;
    });

  const STOPS = [
    ["a clean stop", { stop: "close" }],
    ["a clean stop, with ConsumeQueueExt", { stop: "close", consumeQueueExt: true }],
    ["kill -9", { stop: "kill" }],
  ];

  for (const [after, options] of STOPS) {
    test(`Java reads all that we wrote, after ${after}`, async ({ scope }) => {
      const dir = scope.tempDir();
      const stored = await fill(jettison, dir, options);
      // By default, RocketMQ drops the key index after an unclean stop, and rebuilds only the end of it.
      const settings = { ...options, stop: "close", messageIndexSafe: options.stop === "kill" };
      await java(dir, settings, (store) => expectToFind(store, stored));
    });

    test(`we read all that Java wrote, after ${after}`, async ({ scope }) => {
      const dir = scope.tempDir();
      const stored = await fill(java, dir, options);
      const noSizes = {
        commitLogFileSize: undefined,
        consumeQueueFileSize: undefined,
        consumeQueueExtFileSize: undefined,
      };
      await jettison(dir, noSizes, async (store) => {
        const lastStop = options.stop === "kill" ? "unclean" : "clean";
        expect(store.recovery).toMatchObject({ lastStop, takenOver: true, damage: [], restoredTopics: [] });
        await expectToFind(store, stored);
      });
    });
  }

  test("one store goes back and forth, however each side stops", async ({ scope }) => {
    const dir = scope.tempDir();
    const written = [];
    let stored = [];
    const turns = ["kill", "close", "close", "kill", "kill", "kill", "close", "close"];
    for (const [turn, stop] of turns.entries()) {
      stored = await (turn % 2 === 0 ? jettison : java)(dir, { stop }, async (store) => {
        expect(await store.readAll(), `at the start of turn ${turn}`).toEqual(stored);
        written.push(...(await writeEveryShape(store, line, `turn${turn}`, 30)));
        return store.readAll();
      });
      expect(stored, `at the end of turn ${turn}`).toMatchObject(asStored(written));
    }
    await jettison(dir, {}, (store) => expectToFind(store, stored));
    expect((await verifyStore({ dir })).faults).toEqual([]);
  });

  test("Java rebuilds from our log the queues and the index that we built", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await fill(jettison, dir);
    forceJavaRebuild(dir);
    await java(dir, {}, (store) => expectToFind(store, stored));
  });

  test.runIf(line.major >= 5)("our checksum passes forceVerifyPropCRC, which sees a changed tag", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await fill(jettison, dir);
    const rebuild = () => {
      forceJavaRebuild(dir);
      return java(dir, { forceVerifyPropCRC: true }, (store) => store.readAll());
    };
    expect(await rebuild()).toEqual(stored);

    const position = fs.readFileSync(path.join(dir, "commitlog", FIRST_FILE)).indexOf("refund");
    flipBit(dir, `commitlog/${FIRST_FILE}`, position);
    const changed = stored.findLast((message) => message.physicalOffset < position && message.tag === "refund");
    expect(await rebuild()).toEqual(stored.filter((message) => message.physicalOffset < changed.physicalOffset));
  });

  test.runIf(line.major >= 5)("we read records that carry Java's own checksum", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await fill(java, dir, { enabledAppendPropCRC: true });
    await jettison(dir, {}, (store) => expectToFind(store, stored));
  });

  test("our lock stops Java, we notice what it did to our files, and nothing acknowledged is lost", async ({
    scope,
  }) => {
    const dir = scope.tempDir();
    const written = sampleMessages("orders", 400);
    let acknowledged = 100;
    const disturbed = jettison(dir, {}, async (store) => {
      await store.createTopic("orders", { queues: 2 });
      await store.put(written.slice(0, acknowledged));
      // Java runs its recovery on the live store before it notices the lock, and removes the newest index file.
      await expect(java(dir, { stop: "kill" }, () => {})).rejects.toThrow("Lock failed");
      for (; acknowledged < written.length; acknowledged++) await store.put([written[acknowledged]]);
    });
    await expect(disturbed).rejects.toThrow(/STORE_FAILED.*index.*was moved or removed/);
    await jettison(dir, {}, async (store) => {
      const stored = (await store.readAll()).slice(0, acknowledged);
      expect(stored).toMatchObject(asStored(written.slice(0, acknowledged)));
      expect(await store.queryByKey("orders", `orders-${acknowledged - 1}`)).toEqual([stored.at(-1)]);
    });
  });

  test("Java's lock stops us, but for reading", async ({ scope }) => {
    const dir = scope.tempDir();
    await java(dir, {}, async (store) => {
      await writeEveryShape(store, line);
      await expect(jettison(dir, {}, () => {})).rejects.toThrow("STORE_LOCKED");
      expect(await jettison(dir, { readOnly: true }, (reader) => reader.readAll())).toEqual(await store.readAll());
    });
  });

  test("verify passes Java's store, finds damage in it, and Java reads it after repair", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await fill(java, dir);
    expect(await verifyStore({ dir })).toMatchObject({ ok: true, faults: [], records: stored.length });

    const queueFile = `consumequeue/orders/1/${FIRST_FILE}`;
    flipBit(dir, queueFile, 47);
    fs.removeSync(path.join(dir, "consumequeue/pay_events-v2/0"));
    const { ok, faults } = await verifyStore({ dir });
    expect(ok).toBe(false);
    expect(faults).toContainEqual(expect.objectContaining({ kind: "queue", file: queueFile, offset: 40 }));

    expect((await repairStore({ dir })).after).toMatchObject({ ok: true });
    await java(dir, {}, (store) => expectToFind(store, stored));
  });

  test("after repair of a damaged record, Java keeps the records behind it", async ({ scope }) => {
    const dir = scope.tempDir();
    const stored = await fill(java, dir);
    const victim = inTopic(stored, "orders")[5];
    flipBit(dir, `commitlog/${FIRST_FILE}`, victim.physicalOffset + 90);
    const fault = { kind: "log", file: `commitlog/${FIRST_FILE}`, offset: victim.physicalOffset };
    expect((await verifyStore({ dir })).faults).toContainEqual(expect.objectContaining(fault));

    expect((await repairStore({ dir })).after).toMatchObject({ ok: true });
    const others = stored.filter((message) => message !== victim);
    expect(await jettison(dir, {}, (store) => store.readAll({ lost: [victim] }))).toEqual(others);
    forceJavaRebuild(dir);
    const rebuilt = await java(dir, {}, (store) => store.readAll());
    const withKeys = (messages) => messages.filter((message) => message.keys.length > 0).map(({ msgId }) => msgId);
    expect(withKeys(rebuilt)).toEqual(withKeys(others));
  });
});
