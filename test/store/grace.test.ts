import { describe, expect, test } from "vitest";
import { newGroupConfig } from "../../src/catalog/index.js";
import { Retries } from "../../src/delivery/index.js";
import { openStore, verifyStore } from "../../src/index.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered, open, readAll, storeWith, withCode } from "../support/stores.js";

const DAY_MS = 86_400_000;
const SECRET = "s3cr3t";
const [RETRY, DEAD] = ["%RETRY%g", "%DLQ%g"];
const DELAYS = { delayLevelsMs: [200, 60_000] };

const isHidden = (store, topic) => store.history({ topic }).some(({ grace }) => grace);
const flood = (store) => fill(store, "other", numbered("", 8), { body: "x".repeat(5000) });

/** Hands a message back as a consumer of the group "g" does. A level below 0 gives it up. */
function sendBack({ store, clock }, { physicalOffset }, delayLevel = 1) {
  const { catalog, lookup, appender, topicAdmin } = EmbeddedStore.roomsOf(store);
  const cluster = { createMissing: (configs) => topicAdmin.put(configs, { ifAbsent: true }) };
  const retries = new Retries(clock, catalog, lookup, appender, cluster);
  return retries.sendBack({ group: newGroupConfig("g"), physicalOffset, delayLevel });
}

async function consumed(store, topic) {
  const bodies = [];
  for await (const { body } of store.consume({ topic, group: "g", follow: false })) bodies.push(body.toString());
  return bodies;
}

describe("a topic in its grace time", () => {
  test("is hidden from every reader and sender, keeps its name, and comes back whole, also after a kill", async () => {
    const first = await simulatedStore(["t", "other"]);
    await first.store.updateTopic("t", { queues: 2, retentionMs: DAY_MS });
    const [{ msgId }] = await fill(first.store, "t", ["a", "b"], { queueId: 0 });
    await first.store.commitOffset({ topic: "t", group: "g", queueId: 0, offset: 1 });
    const before = first.store.topicInfo("t");
    const result = await first.store.deleteTopic("t", { graceMs: DAY_MS, caller: "ann" });
    expect(result).toMatchObject({ existed: true, queues: 2, messages: 2, grace: { leftMs: DAY_MS, erase: false } });

    for (const { store } of [first, await first.afterKill()]) {
      expect([store.topicInfo("t"), store.queryById(msgId)]).toEqual([undefined, undefined]);
      expect([store.listTopics().length, store.listGroups(), store.listUnusedTopics()]).toEqual([1, [], []]);
      expect(() => store.read({ topic: "t", queueId: 0 })).toThrow(/no topic/);
      expect(() => store.queryByKey({ topic: "t", key: "a" })).toThrow(/no topic/);
      for (const call of [store.append({ topic: "t", body: "" }), store.purgeTopic("t"), consumed(store, "t")])
        await expect(call).rejects.toMatchObject(withCode("TOPIC_NOT_FOUND"));
      for (const call of [store.createTopic("t"), store.updateTopic("t", { queues: 3 }), store.eraseDeleted("t")])
        await expect(call).rejects.toMatchObject(withCode("TOPIC_EXISTS"));
      expect(await store.cleanUnusedTopic()).toEqual({ swept: [] });
      expect(store.history()).toMatchObject([{ action: "delete", caller: "ann", state: "unreadable", grace: {} }]);

      expect(await store.restoreTopic("t")).toMatchObject({ restored: true, messages: 2 });
      expect([store.topicInfo("t"), store.history(), await consumed(store, "t")]).toEqual([before, [], ["b"]]);
      expect(await store.restoreTopic("t")).toMatchObject({ restored: false });
    }
    await expect(result.reclaimed).rejects.toMatchObject(withCode("TOPIC_EXISTS"));
  });

  test("is deleted and erased when the time is up, and not before", async () => {
    const { store, wait, filesContaining } = await simulatedStore(["t"]);
    await fill(store, "t", [SECRET]);
    const { reclaimed } = await store.deleteTopic("t", { graceMs: 2500, erase: true, caller: "ann" });
    await wait(2400);
    await store.reclaimed();
    expect(filesContaining(SECRET)).toHaveLength(1);
    await wait(200);
    await expect(store.restoreTopic("t")).rejects.toMatchObject(withCode("TOPIC_NOT_FOUND"));
    await wait(600);
    expect(await reclaimed).toMatchObject({ erasure: { erasedBytes: expect.any(Number) } });
    expect(filesContaining(SECRET)).toEqual([]);
    expect(store.history()).toMatchObject([{ caller: "ann", messages: 1, state: "erased" }]);
    expect(await store.createTopic("t")).toMatchObject({ created: true, messages: 0 });
  });

  test("is deleted at once by a deletion without grace, which owes the erasure too", async () => {
    const { store, filesContaining } = await simulatedStore(["t"]);
    await fill(store, "t", [SECRET]);
    const hidden = await store.deleteTopic("t", { graceMs: DAY_MS, erase: true });
    expect((await store.deleteTopic("t", { graceMs: 1 })).grace).toMatchObject({ leftMs: DAY_MS, erase: true });
    const final = await store.deleteTopic("t");
    expect([final.existed, final.grace]).toEqual([true, undefined]);
    await expect(store.restoreTopic("t")).rejects.toMatchObject(withCode("TOPIC_NOT_FOUND"));
    await Promise.all([hidden.reclaimed, final.reclaimed]);
    expect(filesContaining(SECRET)).toEqual([]);
  });

  test("is not deleted by the end of a grace that a change ahead in the line has lengthened", async () => {
    const { store, clock } = await simulatedStore(["t"], { background: false });
    await store.deleteTopic("t", { graceMs: 10 });
    await clock.advance(10);
    await Promise.all([
      store.deleteTopic("t", { graceMs: DAY_MS }),
      EmbeddedStore.roomsOf(store).deletions.endGraces(),
    ]);
    expect(await store.restoreTopic("t")).toMatchObject({ restored: true });
  });

  test("loses no time to a jump of the clock or to a stop, and its time adds up over runs", async () => {
    let machine = await simulatedStore(["t"]);
    const { reclaimed } = await machine.store.deleteTopic("t", { graceMs: 4000 });
    machine.stepClock(9 * DAY_MS);
    await machine.wait(1500);
    await machine.store.close();
    await expect(reclaimed).rejects.toMatchObject(withCode("STORE_CLOSED"));
    machine.stepClock(9 * DAY_MS);
    machine = await machine.afterKill();
    expect(machine.store.history()[0].grace.leftMs).toBe(2500);
    await machine.wait(1500);
    machine = await machine.afterKill();
    expect(machine.store.history()[0].grace.leftMs).toBe(1500);
    await machine.wait(1400);
    expect(isHidden(machine.store, "t")).toBe(true);
    await machine.wait(700);
    expect([isHidden(machine.store, "t"), machine.store.history().length]).toEqual([false, 1]);
  });

  test.each([
    ["the store's retention", { retentionBytes: 8192 }, undefined],
    ["a retention of its own, and of the dead-letter topic", {}, 500],
  ])("keeps its messages and its older dead letters from %s", async (_, options, retentionMs) => {
    const machine = await simulatedStore(["t", "other", DEAD], options);
    const { store, wait } = machine;
    await fill(store, "t", ["dead"]);
    await sendBack(machine, readAll(store, "t")[0], -1);
    await flood(store);
    await fill(store, "t", ["own"]);
    await flood(store);
    await sendBack(machine, readAll(store, "other")[0], -1);
    for (const topic of ["t", DEAD]) await store.updateTopic(topic, { retentionMs });
    await store.deleteTopic("t", { graceMs: DAY_MS });
    await wait(2100);
    expect(bodiesOf(store, DEAD)).not.toContain("dead");
    await store.restoreTopic("t");
    expect([bodiesOf(store, "t"), bodiesOf(store, DEAD)[0]]).toEqual([["dead", "own"], "dead"]);
    await wait(1100);
    expect([bodiesOf(store, "t"), bodiesOf(store, DEAD).includes("dead")]).toEqual([[], false]);
  });

  test("keeps a dead letter whose original has expired from the store's retention", async () => {
    const machine = await simulatedStore(["t", "other"], { retentionBytes: 16_384 });
    const { store, wait } = machine;
    await fill(store, "t", ["dead"]);
    await sendBack(machine, readAll(store, "t")[0], -1);
    await store.updateTopic("t", { retentionMs: 1 });
    await wait(1100);
    await flood(store);
    expect(await store.deleteTopic("t", { graceMs: DAY_MS })).toMatchObject({ messages: 0 });
    await wait(1100);
    await store.restoreTopic("t");
    expect(bodiesOf(store, DEAD)).toEqual(["dead"]);
  });

  test("is refused where a deletion is, and a purge or a sweep takes no grace", async () => {
    const { store } = await simulatedStore(["t"]);
    await store.updateTopic("t", { protected: true });
    await expect(store.deleteTopic("t", { graceMs: 1 })).rejects.toMatchObject(withCode("TOPIC_PROTECTED"));
    for (const call of [store.purgeTopic("t", { graceMs: 1 }), store.cleanUnusedTopic({ graceMs: 1 })])
      await expect(call).rejects.toMatchObject(withCode("INVALID_ARGUMENT"));
    expect(await store.deleteTopic("none", { graceMs: DAY_MS })).toMatchObject({ existed: false });
    expect(await store.createTopic("none")).toMatchObject({ created: true });
  });

  test("stays hidden and whole when the tables and queues are lost", async () => {
    const first = await simulatedStore(["t"]);
    await fill(first.store, "t", ["a"]);
    await first.store.deleteTopic("t", { graceMs: DAY_MS });
    const lose = (disk) => Promise.all(["config", "consumequeue"].map((name) => disk.removeTree(`/store/${name}`)));
    const { store } = await first.afterKill({}, lose);
    expect([store.listTopics(), await store.cleanUnusedTopic()]).toEqual([[], { swept: [] }]);
    await store.restoreTopic("t");
    expect(bodiesOf(store, "t")).toEqual(["a"]);
  });

  test("goes and comes back for a read-only store, is no fault, and raises the journal's version", async () => {
    const { store, disk, clock } = await simulatedStore(["t"]);
    await fill(store, "t", ["a"]);
    const reader = await openStore({ dir: "/store", disk, clock, readOnly: true });
    await store.deleteTopic("t", { graceMs: DAY_MS });
    expect([reader.topicInfo("t"), isHidden(reader, "t")]).toEqual([undefined, true]);
    expect(await verifyStore({ dir: "/store", disk })).toMatchObject({ ok: true });
    for (const name of ["journal", "journal.bak"])
      expect(String(disk.readFile(`/store/jettison/${name}`))).toContain('"version":2');
    await store.restoreTopic("t");
    expect(bodiesOf(reader, "t")).toEqual(["a"]);
  });
});

describe("what waits for a hidden topic", () => {
  test("its delayed messages hold up no others, outlive retention, and come once, when they are due", async () => {
    let machine = await simulatedStore(["t", "other"], { ...DELAYS, retentionBytes: 8192 });
    await fill(machine.store, "t", ["before"], { delayLevel: 1 });
    await machine.wait(300);
    await consumed(machine.store, "t");
    await fill(machine.store, "t", ["not-due"], { delayLevel: 2 });
    await fill(machine.store, "t", ["waits"], { delayLevel: 1 });
    await fill(machine.store, "other", ["behind"], { delayLevel: 1 });
    await machine.store.deleteTopic("t", { graceMs: DAY_MS });
    await machine.wait(300);
    expect([bodiesOf(machine.store, "other"), bodiesOf(machine.store, "SCHEDULE_TOPIC_XXXX")]).toEqual([
      ["behind"],
      ["behind"],
    ]);
    await flood(machine.store);
    await machine.wait(1100);
    machine = await machine.afterKill();
    await machine.store.restoreTopic("t");
    expect(await consumed(machine.store, "t")).toEqual(["waits"]);
    await machine.wait(1100);
    expect(await consumed(machine.store, "t")).toEqual([]);
  });

  test("its retries come once, whether the group has read past them or not", async () => {
    const machine = await simulatedStore(["t", "other"], DELAYS);
    const { store, wait } = machine;
    await fill(store, "t", ["handled", "passed", "sent-back-later"]);
    await fill(store, "other", ["other's"]);
    const [handled, passed, later] = readAll(store, "t");
    await sendBack(machine, handled);
    await wait(300);
    expect(await consumed(store, RETRY)).toEqual(["handled"]);
    for (const message of [passed, readAll(store, "other")[0]]) await sendBack(machine, message);
    await wait(300);
    await store.deleteTopic("t", { graceMs: DAY_MS });
    await store.restoreTopic("t");
    expect(bodiesOf(store, RETRY)).toEqual(["handled", "passed", "other's"]);

    await store.deleteTopic("t", { graceMs: DAY_MS });
    expect(await sendBack(machine, later)).toBe("done");
    await wait(300);
    expect([await consumed(store, RETRY), store.queryByKey({ topic: RETRY, key: "passed" })]).toEqual([
      ["other's"],
      [],
    ]);
    await store.restoreTopic("t");
    expect((await consumed(store, RETRY)).sort()).toEqual(["passed", "sent-back-later"]);
  });

  test.each([
    ["t", RETRY],
    [RETRY, "t"],
  ])("a retry waits on if %s is restored while %s is hidden", async (first, second) => {
    const machine = await simulatedStore(["t"], DELAYS);
    const { store, wait } = machine;
    await fill(store, "t", ["a"]);
    await sendBack(machine, readAll(store, "t")[0]);
    await store.deleteTopic(first, { graceMs: DAY_MS });
    await wait(300);
    await store.deleteTopic(second, { graceMs: DAY_MS });
    await store.restoreTopic(first);
    await store.restoreTopic(second);
    expect(bodiesOf(store, RETRY)).toEqual(["a"]);
  });

  test("a send-back to a hidden retry topic is refused, so that the consumer keeps the message", async () => {
    const machine = await simulatedStore(["t", RETRY]);
    await fill(machine.store, "t", ["a"]);
    await machine.store.deleteTopic(RETRY, { graceMs: DAY_MS });
    await expect(sendBack(machine, readAll(machine.store, "t")[0])).rejects.toMatchObject(withCode("TOPIC_EXISTS"));
  });

  test("an earlier erasure of what has expired spares the delayed messages that were passed over", async () => {
    const { store, wait } = await simulatedStore(["t"], DELAYS);
    const { catalog, log } = EmbeddedStore.roomsOf(store);
    await fill(store, "t", ["waits"], { delayLevel: 1 });
    await catalog.line.run(() => catalog.commit([{ kind: "expire", topic: "t", fence: log.endOffset }]));
    await store.deleteTopic("t", { graceMs: DAY_MS });
    await wait(300);
    await catalog.line.run(() => catalog.commit([{ kind: "erase", topic: "t" }]));
    EmbeddedStore.roomsOf(store).eraser.start();
    await store.reclaimed();
    await store.restoreTopic("t");
    expect(bodiesOf(store, "t")).toEqual(["waits"]);
  });

  test("a full disk refuses neither hiding nor restoring, and what waits comes when there is room", async () => {
    const { store, disk, wait } = await simulatedStore(["t"], { ...DELAYS, reserveBytes: 65_536 });
    await fill(store, "t", ["waits"], { delayLevel: 1 });
    disk.capacityBytes = disk.usedBytes;
    await store.deleteTopic("t", { graceMs: DAY_MS });
    await wait(300);
    disk.capacityBytes = disk.usedBytes;
    expect(await store.restoreTopic("t")).toMatchObject({ restored: true, messages: 0 });
    disk.capacityBytes = 2 ** 30;
    await wait(2100);
    expect(bodiesOf(store, "t")).toEqual(["waits"]);
  });

  test("a power cut at any disk operation loses nothing of a topic that is hidden and restored", async () => {
    const machine = await simulatedStore(["t", "other"], DELAYS);
    const { store, disk, wait } = machine;
    await fill(store, "t", ["a"]);
    await fill(store, "t", ["waits"], { delayLevel: 1 });
    const images = [];
    let answered = "nothing";
    const stop = disk.watch(({ call }) => {
      if (!["list", "stat", "readFile", "read"].includes(call)) images.push([answered, machine.afterPowerLoss()]);
    });
    await store.deleteTopic("t", { graceMs: DAY_MS });
    answered = "hidden";
    await wait(1100);
    answered = "nothing";
    await store.restoreTopic("t");
    answered = "restored";
    await wait(1100);
    stop();
    expect(new Set(images.map(([state]) => state)).size).toBe(3);
    for (const [state, start] of images) {
      const next = await start();
      const { restored } = await next.store.restoreTopic("t");
      if (state !== "nothing") expect(restored).toBe(state === "hidden");
      await next.wait(300);
      expect(new Set(bodiesOf(next.store, "t"))).toEqual(new Set(["a", "waits"]));
    }
  });
});

test("a hidden topic survives the packed form of the journal", async () => {
  const first = await storeWith(["t"]);
  await fill(first, "t", ["a"]);
  await first.deleteTopic("t", { graceMs: DAY_MS, erase: true });
  const { catalog } = EmbeddedStore.roomsOf(first);
  await catalog.line.run(() =>
    catalog.commit(numbered("n", 10_001).map((topic) => ({ kind: "settings", topic, protected: true }))),
  );
  await first.close();
  const store = await open(first.dir);
  expect(EmbeddedStore.roomsOf(store).log.lowestPin()).toMatchObject({ physicalOffset: 0 });
  expect([store.topicInfo("t"), store.history()[0].grace.erase]).toEqual([undefined, true]);
});

test("a power cut at any disk operation of a grace's end leaves the topic whole or gone, and packs no other", async () => {
  const machine = await simulatedStore(["t", "hidden"], { compaction: true });
  const { store, disk, wait } = machine;
  await fill(store, "hidden", ["spared"]);
  await fill(store, "t", ["a".repeat(1500)]);
  await store.deleteTopic("hidden", { graceMs: DAY_MS });
  const hold = store.holdQueueFile({ topic: "t", queueId: 0 });
  await store.deleteTopic("t", { graceMs: 900 });
  const images = [];
  const stop = disk.watch(({ call }) => {
    if (["sync", "syncDirectory", "rename", "unlink"].includes(call)) images.push(machine.afterPowerLoss());
  });
  await wait(1100);
  hold.release();
  await store.reclaimed();
  stop();
  expect(store.stats().commitLog.files).toBe(2);
  const fates = new Set();
  for (const start of images) {
    const next = await start();
    const restored = await next.store.restoreTopic("t").catch(({ code }) => code);
    fates.add(restored.restored ? bodiesOf(next.store, "t").join().length : restored);
    await next.store.restoreTopic("hidden");
    expect(bodiesOf(next.store, "hidden")).toEqual(["spared"]);
  }
  expect(fates).toEqual(new Set([1500, "TOPIC_NOT_FOUND"]));
});
