import { describe, expect, test } from "vitest";
import { stage } from "./harness/crash-points.js";
import { failEveryCall, openOrRefuse } from "./harness/failures.js";
import { SCENARIOS } from "./harness/scenarios.js";

const SEED = 1;

describe("an error in any disk call gives a coded error or none, and keeps every promise", () => {
  // The soak runs each with both kinds of flush, and with every error in every call.
  const cases = Object.keys(SCENARIOS).map((name, index) => [name, index % 2 ? "sync" : "async"]);

  test.each(cases)("%s, with %s flush", async (name, flush) => {
    const scenario = SCENARIOS[name];
    const attempt = { arrive: (machine) => machine.recover(), work: (machine) => machine.run(scenario.steps) };
    expect(await failEveryCall(await stage(scenario, flush, SEED), attempt, SEED)).toBeGreaterThan(5);
  });

  test.each(["committed", "erase-journaled"])("recovering from a deletion that had reached %s", async (step) => {
    const machine = await stage(SCENARIOS["erasing a topic"], "sync", SEED);
    machine.crashAtStep(step);
    await machine.run(SCENARIOS["erasing a topic"].steps);
    expect(await failEveryCall(machine.after("power cut"), { work: openOrRefuse }, SEED)).toBeGreaterThan(5);
  });
});
