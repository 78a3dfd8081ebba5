import { expect, test } from "vitest";
import { expectTinyRun, SUITES_WITH_JAVA } from "./support.js";

test("with Java, a tiny run measures RocketMQ, NATS and Kafka too, and leaves nothing behind", async ({ skip }) => {
  skip(!process.env.CI, "Set CI=true to run it. Without that, `npm test` runs these suites on Jettison alone.");
  const { stdout } = await expectTinyRun(SUITES_WITH_JAVA, "--java", ...SUITES_WITH_JAVA);
  for (const peer of ["Apache RocketMQ", "NATS JetStream", "Apache Kafka"]) expect(stdout).toContain(peer);
}, 600_000);
