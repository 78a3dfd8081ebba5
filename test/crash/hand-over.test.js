import { expect, test } from "vitest";
import { crashesDuring, proveAll, stage } from "./harness/crash-points.js";
import { DIR } from "./harness/machine.js";
import { handOverStore } from "./harness/product.js";
import { SCENARIOS } from "./harness/scenarios.js";

test("a crash at any disk operation of a hand-over keeps every promise", async () => {
  const { setup, steps, options } = SCENARIOS["packing after a deletion"];
  const open = await stage({ options, setup: [...setup, ...steps, { do: "close" }] }, "sync", 1);
  const machine = open.after("kill");
  const { disk, clock } = machine;
  let report;
  const handOver = async () => (report = await handOverStore({ dir: DIR, disk, clock }));
  const crashes = await crashesDuring(machine, () => machine.drive(handOver));
  expect([report.unpackedFiles > 1, crashes.length > 100]).toEqual([true, true]);
  await proveAll(crashes, 1);
});
