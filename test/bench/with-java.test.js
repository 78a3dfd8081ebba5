import { expect, test } from "vitest";
import { expectTinyRun, SUITES_WITH_JAVA } from "./support.js";

test("with Java, a tiny run measures RocketMQ too, and leaves nothing behind", async ({ skip }) => {
  skip(!process.env.CI, "Set CI=true to run it. Without that, `npm test` runs these suites on Jettison alone.");
  const { stdout } = await expectTinyRun(SUITES_WITH_JAVA, "--java", ...SUITES_WITH_JAVA);
  expect(stdout).toContain("Apache RocketMQ");
}, 600_000);
