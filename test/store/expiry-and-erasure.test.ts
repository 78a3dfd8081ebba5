import { describe, expect, test } from "vitest";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered, recordingLogger } from "../support/stores.js";

const MARKER = "s3cr3t";
const large = (count, text = "x") => numbered("", count).map(() => text.repeat(5000 / text.length));
const append = (store, topic, bodies) => store.appendBatch(bodies.map((body) => ({ topic, body })));

describe("an erasure beside the store's retention", () => {
  test("is not finished before the expired files are gone, nor after a kill", async () => {
    const first = await simulatedStore(["t", "kept"]);
    await append(first.store, "t", large(300, MARKER));
    await fill(first.store, "kept", ["last"]);
    const machine = await first.afterKill({ retentionBytes: 8192 });
    const { store, clock } = machine;
    while (store.stats().commitLog.minOffset === 0) await clock.advanceToNextTimer();
    const { reclaimed } = await store.deleteTopic("t", { erase: true });
    const killed = machine.afterKill({ retentionBytes: undefined });
    await withTime(machine, reclaimed);
    expect(machine.filesContaining(MARKER)).toEqual([]);
    await withTime(await killed, (await killed).store.reclaimed());
    expect((await killed).filesContaining(MARKER)).toEqual([]);
  });

  test("does not skip files whose expiry a kill undoes", async () => {
    const machine = await simulatedStore(["t", "kept"]);
    const { store, disk } = machine;
    await fill(store, "kept", ["first"]);
    await append(store, "t", large(10, MARKER));
    await append(store, "kept", large(1));
    const images = [];
    disk.reached = (step) => {
      if (step !== "erase-journaled") return;
      // As retention does just before its checkpoint.
      EmbeddedStore.roomsOf(store).log.expireBelow(6 * 8192, { hasLiveRecords: true });
      images.push(machine.afterKill());
    };
    await withTime(machine, (await store.deleteTopic("t", { erase: true })).reclaimed);
    expect(images.length).toBeGreaterThan(1);
    for (const killed of await Promise.all(images)) {
      await withTime(killed, killed.store.reclaimed());
      expect(killed.filesContaining(MARKER)).toEqual([]);
    }
  });
});

/** Erasure paces itself by the clock. */
async function withTime({ wait }, work) {
  let isDone = false;
  const done = work.finally(() => (isDone = true));
  while (!isDone) await wait(1);
  return done;
}

describe("erasing what has expired", () => {
  async function expired() {
    const machine = await simulatedStore(["t"], { delayLevelsMs: [300, 60_000] });
    await machine.store.updateTopic("t", { retentionMs: 100 });
    await machine.store.append({ topic: "t", body: "still parked", delayLevel: 2 });
    await machine.store.append({ topic: "t", body: MARKER, delayLevel: 1 });
    return machine;
  }

  test("takes the parked record of a delayed message too, and spares one that is not yet due", async () => {
    const machine = await expired();
    await machine.wait(2000);
    await withTime(machine, (await machine.store.eraseDeleted("t")).reclaimed);
    expect(machine.filesContaining(MARKER)).toEqual([]);
    const { store, wait } = await machine.afterKill({ delayLevelsMs: [300, 3000] });
    await store.updateTopic("t", { retentionMs: null });
    await wait(2000);
    expect(bodiesOf(store, "t")).toEqual(["still parked"]);
  });

  test("a delayed message does not expire while a crash could deliver it again", async () => {
    const machine = await expired();
    machine.disk.fail({ code: "EIO", times: Infinity, when: ({ path }) => path.includes("delayOffset") });
    await machine.wait(3000);
    expect(bodiesOf(machine.store, "t")).toEqual([MARKER]);
  });
});

describe.each([{ retentionMs: 3000 }, { retentionBytes: 8192 }])("the store's %o", (limit) => {
  async function parkedBehindTraffic() {
    const logger = recordingLogger();
    const machine = await simulatedStore(["t", "busy"], { ...limit, delayLevelsMs: [8000], logger });
    await append(machine.store, "busy", large(3));
    await machine.store.append({ topic: "t", body: "due", delayLevel: 1 });
    await append(machine.store, "busy", large(5));
    await machine.wait(6000);
    return { ...machine, logger };
  }

  test("keeps a parked message's file until it is delivered, says so once, and takes those before it", async () => {
    const { store, wait, logger } = await parkedBehindTraffic();
    expect(store.stats().commitLog.minOffset).toBe(2 * 8192);
    expect(logger.lines.filter(({ level }) => level === "warn")).toMatchObject([{ reason: "a delayed message" }]);
    await wait(4000);
    expect(bodiesOf(store, "t")).toEqual(["due"]);
    expect(store.stats().commitLog.minOffset).toBeGreaterThan(2 * 8192);
  });

  test("does not wait for a parked message whose topic is deleted", async () => {
    const { store, wait } = await parkedBehindTraffic();
    await store.deleteTopic("t");
    await wait(1100);
    expect(store.stats().commitLog.minOffset).toBeGreaterThan(2 * 8192);
  });
});

test("a delayed message is delivered although its topic has since been drained to no queue", async () => {
  const { store, wait } = await simulatedStore(["t"], { delayLevelsMs: [500] });
  await store.append({ topic: "t", body: "due", delayLevel: 1 });
  const { topicAdmin, catalog } = EmbeddedStore.roomsOf(store);
  await topicAdmin.put([{ ...catalog.topicConfig("t"), readQueueNums: 0, writeQueueNums: 0 }]);
  await wait(1000);
  expect(bodiesOf(store, "t")).toEqual(["due"]);
});
