import { describe, expect, test } from "vitest";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered } from "../support/stores.js";

const HOUR_MS = 3_600_000;

describe("a delay of 20 s", () => {
  const parked = async (before = () => {}) => {
    const machine = await simulatedStore(["t"], { delayLevelsMs: [20_000] });
    await machine.wait(2000);
    before(machine);
    await machine.store.append({ topic: "t", body: "due", delayLevel: 1 });
    return machine;
  };
  async function expectDeliveryAfter({ store, wait }, delayMs) {
    await wait(delayMs - 200);
    expect(bodiesOf(store, "t")).toEqual([]);
    await wait(400);
    expect(bodiesOf(store, "t")).toEqual(["due"]);
  }

  test.each([2000, 24 * HOUR_MS])("takes 20 s when the clock then goes back %i ms", async (backMs) => {
    const machine = await parked();
    machine.stepClock(-backMs);
    await expectDeliveryAfter(machine, 20_000);
  });

  test.each([2000, 24 * HOUR_MS])("takes 20 s when the clock was %i ms behind and is put right", async (backMs) => {
    const machine = await parked(({ stepClock }) => stepClock(-backMs));
    machine.stepClock(backMs);
    await expectDeliveryAfter(machine, 20_000);
  });

  test("takes 20 s from a start at which the clock has gone back", async () => {
    const machine = await parked();
    machine.stepClock(-24 * HOUR_MS);
    await expectDeliveryAfter(await machine.afterKill(), 20_000);
  });

  test("is over after a step forward, as when the machine has slept", async () => {
    const { store, stepClock, wait } = await parked();
    stepClock(HOUR_MS);
    await wait(1100);
    expect(bodiesOf(store, "t")).toEqual(["due"]);
  });
});

describe("a message that was stamped two hours early", () => {
  async function appendEarly({ store, stepClock }, body) {
    stepClock(-2 * HOUR_MS);
    await store.append({ topic: "t", body });
    stepClock(2 * HOUR_MS);
  }

  test.each([
    ["in the same run", (machine) => machine],
    ["after a restart", (machine) => machine.afterKill()],
  ])("does not make its topic's young messages expire, %s", async (_, goOn) => {
    const first = await simulatedStore(["t"]);
    await fill(first.store, "t", numbered("old", 300));
    await first.wait(8000);
    await fill(first.store, "t", numbered("young", 200));
    await appendEarly(first, "early");
    await fill(first.store, "t", numbered("young", 499, 200));
    const { store, wait } = await goOn(first);
    await store.updateTopic("t", { retentionMs: 7000 });
    await wait(3000);
    expect(bodiesOf(store, "t")).toEqual([...numbered("young", 200), "early", ...numbered("young", 499, 200)]);
    await wait(6000);
    expect(bodiesOf(store, "t")).toEqual([]);
  });

  test("does not expire early itself", async () => {
    const machine = await simulatedStore(["t"]);
    await machine.store.updateTopic("t", { retentionMs: 7000 });
    await appendEarly(machine, "early");
    await machine.wait(6000);
    expect(bodiesOf(machine.store, "t")).toEqual(["early"]);
  });

  test("does not make its log file expire by the store's retention", async () => {
    const machine = await simulatedStore(["t"], { retentionMs: 7000 });
    await fill(machine.store, "t", ["young"]);
    await appendEarly(machine, "x".repeat(8000));
    await machine.wait(6000);
    expect(bodiesOf(machine.store, "t")).toHaveLength(2);
    await machine.wait(3000);
    expect(bodiesOf(machine.store, "t")).toHaveLength(1);
  });
});

test("a message that is stamped far ahead holds up its topic's expiry for one retention time after a start", async () => {
  const first = await simulatedStore(["t"]);
  first.stepClock(1000 * HOUR_MS);
  await fill(first.store, "t", ["ahead"]);
  first.stepClock(-1000 * HOUR_MS);
  const { store, wait } = await first.afterKill();
  await store.updateTopic("t", { retentionMs: 3000 });
  await wait(5000);
  expect(bodiesOf(store, "t")).toEqual([]);
});
