import { expect } from "vitest";
import { joinProperties } from "../../src/format/properties.js";
import { connect } from "../../src/index.js";
import { filterOf } from "../../src/messages/filter.js";
import { Random } from "../../src/testing/random.js";
import { javaClients } from "./support/clients.js";
import { randomFilter, randomProperties } from "./support/filters.js";
import { ROCKETMQ_4, ROCKETMQ_5, startFilterDriver, startJavaBroker } from "./support/java.js";
import { bodies } from "./support/samples.js";
import { registered, startOurCluster, startOurNameServer } from "./support/servers.js";
import { eventually, suite, test } from "./support/suite.js";

const SEED = Number(process.env.SEED ?? 1);
const topic = "orders";

function outcomesOf(filter, messages) {
  try {
    const parsed = filterOf(filter);
    return messages.map((properties) => Number(parsed.matches(joinProperties(Object.entries(properties))))).join("");
  } catch (error) {
    if (error.code !== "INVALID_ARGUMENT") throw error;
    return "refused";
  }
}

suite("RocketMQ's own evaluator", () => {
  test(`agrees on generated filters (SEED=${SEED})`, async ({ scope }) => {
    const random = new Random(SEED);
    const messages = Array.from({ length: 40 }, () => randomProperties(random));
    const filters = Array.from({ length: 10_000 }, () => randomFilter(random));
    const driver = startFilterDriver(scope);
    // In brackets, RocketMQ has to read a filter to its end.
    const theirs = await driver.call(
      "select",
      filters.map((filter) => `(${filter})`),
      messages,
    );
    const results = filters.map((filter, at) => ({ filter, ours: outcomesOf(filter, messages), theirs: theirs[at] }));
    expect(results.filter(({ ours, theirs }) => ours !== theirs).slice(0, 5)).toEqual([]);
    expect(theirs.filter((outcomes) => outcomes === "refused").length).toBeGreaterThan(1000);
    expect(theirs.filter((outcomes) => /01|10/.test(outcomes)).length).toBeGreaterThan(3000);

    // The differences that docs/compatibility.md lists.
    const odd = [{ a: "1" }, { a: "0x1p0" }, { a: "١" }];
    const differing = ["a = '1' LIMIT 5", "a > 0.0", "a = 1.0", "a = 1"];
    expect(await driver.call("select", differing, odd)).toEqual(["100", "refused", "110", "101"]);
    expect(differing.map((filter) => outcomesOf(filter, odd))).toEqual(["refused", "100", "100", "100"]);
  });
});

async function startJavaCluster(scope, line, settings) {
  const namesrv = await startOurNameServer(scope);
  await registered(namesrv, await startJavaBroker(scope, line, { namesrv, ...settings }));
  return { namesrv };
}

async function connectWithTopic(scope, namesrv) {
  const client = scope.own(await connect({ namesrv: namesrv.address, timeoutMs: 30_000 }));
  await client.createTopic(topic, { queues: 1 });
  return client;
}

suite("SQL filters", (sharedScope) => {
  const java5 = javaClients(sharedScope, ROCKETMQ_5);
  const java4 = javaClients(sharedScope, ROCKETMQ_4, { headerFormat: "ROCKETMQ" });
  const sql = "TAGS IN ('paid', 'bad') AND (total BETWEEN 10 AND 100 OR city = 'Zürich')";
  const order = (body, tag, properties, delayLevel = 0) => ({ topic, body, tag, properties, delayLevel });

  for (const [name, clients, start] of [
    [
      "the Java client 5 on RocketMQ",
      java5,
      (scope) => startJavaCluster(scope, ROCKETMQ_5, { enablePropertyFilter: true }),
    ],
    ["the Java client 5 on Jettison", java5, startOurCluster],
    ["the Java client 4 on Jettison", java4, startOurCluster],
  ]) {
    test(`select the same messages for ${name}, and for our client`, async ({ scope }) => {
      const { namesrv } = await start(scope);
      const client = await connectWithTopic(scope, namesrv);
      const producer = await clients.producer(scope, namesrv);
      await producer.send(order("backlog", "paid", { total: "10" }));
      await producer.send(order("too dear", "paid", { total: "101" }));
      const options = { topic, sql, failingTag: "bad", maxRetries: 1 };
      const [push, ...others] = await Promise.all(
        ["push", "orderly", "lite-pull"].map((kind) =>
          clients.consumer(scope, namesrv, { ...options, kind, group: kind }),
        ),
      );
      for (const { received } of [push, ...others]) await eventually(() => expect(received).toHaveLength(1));

      await producer.sendBatch([
        order("other tag", "sent", { total: "50" }),
        order("city", "paid", { city: "Zürich" }),
      ]);
      await producer.send(order("no whole number", "paid", { total: "50.5", city: "Zürich" }));
      await producer.send(order("no property", "paid", {}));
      await producer.send(order("fails", "bad", { total: "50" }));
      await producer.send(order("delayed in vain", "paid", { total: "5" }, 1));
      await producer.send(order("delayed", "paid", { total: "100" }, 1));
      const wanted = ["backlog", "city", "fails", "delayed"];
      for (const { received } of others) await eventually(() => expect(bodies(received)).toEqual(wanted));
      await eventually(() => expect(bodies(push.received).sort()).toEqual([...wanted, "fails"].sort()));

      const ours = [];
      for await (const { body } of client.consume({ topic, group: "node", filter: sql, follow: false }))
        ours.push(String(body));
      expect(ours).toEqual(wanted);
      // RocketMQ cannot parse this one.
      const { messages } = await client.read({ topic, queueId: 0, filter: "total > 0.0 AND total < 10.5" });
      expect(bodies(messages).map(String)).toEqual(["backlog", "delayed in vain"]);
      await expect(clients.consumer(scope, namesrv, { topic, group: "wrong", sql: "total >" })).rejects.toThrow(
        /CODE: 23/,
      );
    });
  }

  test("end our client's loop on a Java broker that has them off", async ({ scope }) => {
    const client = await connectWithTopic(scope, (await startJavaCluster(scope, ROCKETMQ_4)).namesrv);
    const refusal = { code: "UNSUPPORTED", message: expect.stringMatching(/enablePropertyFilter/) };
    await expect(client.consume({ topic, group: "g", filter: sql }).next()).rejects.toMatchObject(refusal);
  });

  test("work for our client where RocketMQ 4 lacks the operator", async ({ scope }) => {
    const { namesrv } = await startJavaCluster(scope, ROCKETMQ_4, { enablePropertyFilter: true });
    const client = await connectWithTopic(scope, namesrv);
    for (const tag of ["paid", "sent", "unpaid"]) await client.append({ topic, body: tag, tag });
    const read = () => client.read({ topic, queueId: 0, filter: "TAGS CONTAINS 'paid'" });
    await eventually(async () => expect((await read()).maxOffset).toBe(3));
    expect(bodies((await read()).messages).map(String)).toEqual(["paid", "unpaid"]);
  });
});
