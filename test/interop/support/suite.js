import { afterAll, describe, test as base, vi } from "vitest";
import { missingTools } from "./build.js";
import { LINES } from "./java.js";
import { Scope } from "./processes.js";

/** A test with a `scope` of its own. */
export const test = base.extend({
  // eslint-disable-next-line no-empty-pattern -- Vitest reads a fixture's dependencies from this pattern.
  scope: async ({}, use) => {
    const scope = new Scope();
    await use(scope);
    await scope.close();
  },
});

/** A suite whose tests run side by side, since they mostly wait. `define` gets a scope that lasts as long as it. */
export function suite(name, define) {
  describe.skipIf(missingTools.length > 0).concurrent(name, () => {
    const scope = new Scope();
    afterAll(() => scope.close());
    define(scope);
  });
}

/** The same suite for RocketMQ 5 and 4. `part` is the one whose release goes into the name. */
export function suiteForEachLine(part, define) {
  for (const line of LINES) suite(`RocketMQ ${line[part]}`, (scope) => define(line, scope));
}

/** Repeats `check` until it stops throwing. The limit only ends a test that has failed. */
export function eventually(check) {
  return vi.waitFor(check, { timeout: 120_000, interval: 100 });
}
