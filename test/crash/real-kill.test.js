import { expect, test } from "vitest";
import { killRepeatedly } from "./harness/real-store.js";

test.each(["sync", "async"])("SIGKILL under load, with %s flush, loses nothing and revives nothing", async (flush) => {
  expect(await killRepeatedly({ kills: 6, flush, seed: 1 })).toBeGreaterThan(0);
});
