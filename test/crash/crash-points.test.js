import { describe, expect, test } from "vitest";
import { crashesDuring, proveAll, stage } from "./harness/crash-points.js";
import { DERIVED_FILES, Machine } from "./harness/machine.js";
import { Random } from "./harness/product.js";
import { append, create, SCENARIOS } from "./harness/scenarios.js";

const SEED = 1;

describe.each(["sync", "async"])("with %s flush, a crash at any disk operation keeps every promise", (flush) => {
  test.each(Object.entries(SCENARIOS))("%s", async (_, scenario) => {
    const machine = await stage(scenario, flush, SEED);
    const crashes = await crashesDuring(machine, () => machine.run(scenario.steps));
    expect(crashes.length).toBeGreaterThan(5);
    await proveAll(crashes, SEED);
  });

  test("making a new store", async () => {
    const machine = Machine.blank({ flush }, { seed: SEED });
    const crashes = await crashesDuring(machine, async () => (await machine.open()).run([create("A"), append("A")]));
    expect(crashes.length).toBeGreaterThan(80);
    await proveAll(crashes, SEED);
  });
});

test.each([
  ["rolling to new files", "async", []],
  ["re-creating a topic", "sync", []],
  ["erasing a topic", "sync", []],
  ["erasing a key", "async", []],
  ["purging and erasing", "async", DERIVED_FILES],
])("a crash at any disk operation of the recovery from %s keeps every promise", async (name, flush, removed) => {
  const random = new Random(SEED);
  const machine = await stage(SCENARIOS[name], flush, SEED);
  const first = await crashesDuring(machine, () => machine.run(SCENARIOS[name].steps), { random });
  expect(first.length).toBeGreaterThan(30);
  for (const share of [0.2, 0.7]) {
    const crashed = await first[Math.floor(first.length * share)].machine.remove(removed);
    const second = await crashesDuring(crashed, () => crashed.open(), { random });
    expect(second.length).toBeGreaterThan(40);
    await proveAll(second, SEED);
  }
});
