import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../src/client/connect.js";
import { MAX_RENAMES_BEFORE_REPLY } from "../src/removal/clean-unused-topic.js";
import { closedAfterTest, runBroker, runNameServer } from "./broker/support.js";
import { numbered, storeWith } from "./support/stores.js";

/** A logger whose disk is full. It reads its reason from `this`, as pino's methods read their state. */
function failingLogger() {
  function fail() {
    throw new Error(this.reason);
  }
  return { reason: "no space left for the log", debug: fail, info: fail, warn: fail, error: fail };
}

function recordWarnings() {
  const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emitWarning.mockRestore());
  return () => emitWarning.mock.calls.map(([warning]) => warning);
}

test.for([1, MAX_RENAMES_BEFORE_REPLY + 1])(
  "a logger that throws does not cut short the deletion of %i topics, and is reported once",
  async (count) => {
    const warnings = recordWarnings();
    const names = numbered("t", count);
    const store = await storeWith([], { logger: failingLogger(), flush: "async" });
    await Promise.all(names.map((name) => store.createTopic(name, { queues: 1 })));
    for (const topic of names) await store.append({ topic, body: "paid" });

    const results = await store.deleteTopics([...names, "absent"]);
    await store.reclaimed();

    expect(results.filter(({ existed }) => existed)).toHaveLength(count);
    expect(names.filter((name) => existsSync(join(store.dir, "consumequeue", name)))).toEqual([]);
    expect(warnings()).toEqual([expect.stringContaining("no space left for the log")]);
  },
);

test("a name server, a broker and a client that share a logger that throws go on working", async () => {
  const warnings = recordWarnings();
  const logger = failingLogger();
  const { address: namesrv } = await runNameServer({ logger });
  await runBroker({ namesrv, logger });
  const client = closedAfterTest(await connect({ namesrv, logger, timeoutMs: 60_000 }));

  await client.createTopic("orders");
  await client.append({ topic: "orders", body: "paid" });
  await client.deleteTopic("orders");

  await expect(client.append({ topic: "orders", body: "late" })).rejects.toMatchObject({ code: "TOPIC_NOT_FOUND" });
  expect(warnings()).toHaveLength(1);
});

test("a logger that is no object is refused", async () => {
  for (const start of [(options) => storeWith([], options), runNameServer, runBroker]) {
    await expect(start({ logger: true })).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: "logger is true. Give a pino logger, or leave it out.",
    });
  }
});
