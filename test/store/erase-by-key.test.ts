import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Ledger } from "../../src/catalog/journal/ledger.js";
import { snapshotOf, storedForm } from "../../src/catalog/journal/packed-base.js";
import { verifyStore } from "../../src/index.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import * as Stores from "../support/stores.js";

const { bodiesOf, fill, filesContaining, numbered, open, readAll, reopen, storeWith } = Stores;
const KEY = "ada@example.org";
const ADA = { topic: "t", key: KEY };
const hers = (extra = {}) => ({ topic: "t", body: "s3cr3t", keys: [KEY], ...extra });
const copyIn = (topic, of = "t") => ({ topic, properties: { RETRY_TOPIC: of } });

async function erased(store, options = ADA) {
  const result = await store.eraseByKey(options);
  await result.reclaimed;
  return result;
}

/** Holds every commit back until the result is called. */
function holdCommits(store) {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  void EmbeddedStore.roomsOf(store).catalog.line.run(() => held);
  return release;
}

describe("erasing a key", () => {
  test("leaves nothing of its messages or their copies, and all others where they were", async () => {
    const logger = Stores.recordingLogger();
    let store = await storeWith(["t", "u", "%RETRY%g", "%DLQ%g", "%DLQ%gone"], { background: false, logger });
    for (const body of numbered("m", 20)) {
      await store.appendBatch([
        ...[hers(), hers({ delayLevel: 18 }), hers(copyIn("%DLQ%g")), hers(copyIn("%DLQ%gone"))],
        hers({ ...copyIn("%RETRY%g"), delayLevel: 18, body: "s3cr3t".repeat(900) }),
        { topic: "t", body, keys: body },
        { ...copyIn("%DLQ%g"), body, keys: body },
      ]);
    }
    await store.deleteTopic("%DLQ%gone");
    const live = () => ["t", "%DLQ%g"].map((topic) => readAll(store, topic));
    const before = live().map((messages) => messages.filter(({ keys }) => keys[0] !== KEY));

    expect(await erased(store)).toMatchObject({ messages: 20, copies: 60 });
    expect([filesContaining(store.dir, "s3cr3t"), filesContaining(store.dir, KEY), live()]).toEqual([[], [], before]);
    expect(JSON.stringify([logger.lines, store.history()])).not.toContain(KEY);
    expect(readFileSync(join(store.dir, "jettison/journal"), "utf8")).toContain('"version":2');

    await store.close();
    expect((await verifyStore({ dir: store.dir })).faults).toEqual([]);
    for (const derived of ["consumequeue", "index"]) rmSync(join(store.dir, derived), { recursive: true });
    store = await open(store.dir, { background: false });
    expect([live(), store.stats().damagedReads]).toEqual([before, 0]);
    expect(["t", "%DLQ%g"].map((topic) => store.topicInfo(topic).messages)).toEqual([20, 20]);
  });

  test("spares the key's messages in other topics, and their copies", async () => {
    const store = await storeWith(["t", "u", "%DLQ%g"]);
    await store.appendBatch([hers(), hers({ topic: "u" }), hers(copyIn("%DLQ%g", "u")), hers(copyIn("u"))]);
    expect(await erased(store)).toMatchObject({ messages: 1, copies: 0 });
    expect([bodiesOf(store, "u").length, bodiesOf(store, "%DLQ%g").length]).toEqual([2, 1]);
  });

  test("needs no key index", async () => {
    let store = await storeWith(["t"]);
    await store.appendBatch([hers(), hers()]);
    await store.close();
    const [index] = Stores.filesUnder(join(store.dir, "index"));
    Stores.overwrite(index, 40, Buffer.alloc(16 * 4));
    store = await open(store.dir);
    expect(store.queryByKey(ADA)).toEqual([]);
    expect([(await erased(store)).messages, filesContaining(store.dir, KEY)]).toEqual([2, []]);
  });

  test("takes what was appended before the call and nothing after it, also in calls side by side", async () => {
    const store = await storeWith(["t"]);
    const calls = [
      ...[store.append(hers({ keys: [KEY, "bob"] })), store.eraseByKey(ADA)],
      ...[store.append(hers({ body: "later" })), store.append(hers({ keys: "bob" }))],
      ...[store.eraseByKey({ topic: "t", key: "bob" }), store.append(hers({ body: "bob's", keys: "bob" }))],
    ];
    await Promise.all(calls);
    expect([bodiesOf(store, "t"), store.topicInfo("t").messages]).toEqual([["later", "bob's"], 2]);
  });

  test("holds back a delayed message that falls due before the commit", async () => {
    const { store, wait, filesContaining } = await simulatedStore(["t"], { delayLevelsMs: [1000, 1000] });
    await store.appendBatch([hers({ delayLevel: 1 }), hers({ delayLevel: 2, keys: "bob", body: "bob's" })]);
    const release = holdCommits(store);
    const erasing = erased(store);
    await wait(2000);
    expect(bodiesOf(store, "t")).toEqual(["bob's"]);
    release();
    await Promise.all([erasing, wait(2000)]);
    expect([bodiesOf(store, "t"), filesContaining(KEY)]).toEqual([["bob's"], []]);
  });

  test("that is refused at its commit lets the delayed message go", async () => {
    const { store, wait } = await simulatedStore(["t"], { delayLevelsMs: [1000] });
    await store.append(hers({ delayLevel: 1 }));
    const protecting = store.updateTopic("t", { protected: true });
    await expect(store.eraseByKey(ADA)).rejects.toMatchObject({ code: "TOPIC_PROTECTED" });
    await Promise.all([protecting, wait(2000)]);
    expect(bodiesOf(store, "t")).toEqual(["s3cr3t"]);
  });

  test("holds back what a restore is about to deliver", async () => {
    const { store, wait, filesContaining } = await simulatedStore(["t"], { delayLevelsMs: [1000] });
    await store.appendBatch([hers({ delayLevel: 1 }), hers({ delayLevel: 1, keys: "bob", body: "bob's" })]);
    await store.deleteTopic("t", { graceMs: 60_000 });
    await wait(2000);
    await expect(store.eraseByKey(ADA)).rejects.toMatchObject({ name: "JettisonError" });
    // As a broker does, which is asked whether or not it shows the topic.
    const restoring = store.restoreTopic("t");
    const erasing = EmbeddedStore.roomsOf(store).keyEraser.eraseByKey(ADA);
    await Promise.all([restoring, erasing.then(({ reclaimed }) => reclaimed), wait(2000)]);
    expect([bodiesOf(store, "t"), filesContaining(KEY)]).toEqual([["bob's"], []]);
  });

  test("takes the bytes of its purged and expired messages too", async () => {
    const { store, wait, filesContaining } = await simulatedStore(["t"]);
    await store.append(hers());
    await store.purgeTopic("t");
    await store.append(hers());
    await store.updateTopic("t", { retentionMs: 1000 });
    await wait(3000);
    const [{ messages }] = await Promise.all([erased(store), wait(500)]);
    expect([messages, filesContaining(KEY)]).toEqual([0, []]);
  });

  test("is seen at once by a read-only store, and is not counted against a new topic of the name", async () => {
    let store = await storeWith(["t"]);
    await store.appendBatch([hers(), hers({ keys: "bob", body: "bob's" })]);
    const reader = await open(store.dir, { readOnly: true });
    await store.eraseByKey(ADA);
    expect([bodiesOf(reader, "t"), reader.topicInfo("t").messages]).toEqual([["bob's"], 1]);
    await store.deleteTopic("t");
    await store.createTopic("t", { queues: 1 });
    await fill(store, "t", ["new"]);
    store = await reopen(store);
    expect([bodiesOf(store, "t"), store.topicInfo("t").messages]).toEqual([["new"], 1]);
  });

  test("does not take the messages that are written in its places after the log has lost its end", async () => {
    let store = await storeWith(["t"]);
    await fill(store, "t", ["first"]);
    const place = Stores.offsetOf(await store.append(hers()));
    await erased(store);
    await store.close();
    Stores.overwrite(...Stores.inLog(store.dir, place), Buffer.alloc(1000));
    store = await open(store.dir);
    expect(Stores.offsetOf(await store.append(hers({ body: "innocent" })))).toBe(place);
    store = await reopen(store);
    expect([bodiesOf(store, "t"), store.topicInfo("t").messages]).toEqual([["first", "innocent"], 2]);
  });

  test("is remembered by the journal's base, plain or packed, for as long as the log has its places", () => {
    const ledger = new Ledger();
    const erasure = { topic: "t", fence: 900, queues: [["t", 0, [[100, 1, 50]]]], idDigests: [7] };
    const sizes = { timeMs: 1, caller: "c", queues: 1, messages: 1, bytes: 50 };
    ledger.apply(1, [
      { kind: "erase-key", topic: "t", fence: 900, ...sizes },
      { kind: "erase-places", topic: "t", erasure },
      ...numbered("n", 6000).map((topic) => ({ kind: "purge", topic, fence: 0, ...sizes })),
    ]);
    const base = ledger.snapshot();
    for (const stored of [JSON.parse(JSON.stringify(base)), snapshotOf({ packedBase: storedForm(base).packedBase })]) {
      const loaded = new Ledger(1, stored);
      const { keyErasures } = loaded;
      expect([keyErasures.in("t", 0).has(100), keyErasures.hasId(7), loaded.of("t").keyCutOff]).toEqual([
        true,
        true,
        900,
      ]);
    }
    ledger.forget(ledger.forgettable(900));
    expect(ledger.snapshot().keyErasures).toBeUndefined();
  });
});
