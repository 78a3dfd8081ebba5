import fc from "fast-check";
import { expect, test } from "vitest";
import { history, runHistory } from "./harness/histories.js";

test.each([1, 2])("random concurrent histories with crashes between agree with the model (seed %i)", async (seed) => {
  const tally = { crashes: 0 };
  await fc.assert(
    fc.asyncProperty(history, (value) => runHistory(value, { tally })),
    { seed, numRuns: 60, includeErrorInReport: true },
  );
  expect(tally.crashes).toBeGreaterThan(200);
});
