// The two subjects share a file so that they can share their JVMs, whose starts take most of the time.
import { expect } from "vitest";
import { joinProperties } from "../../src/format/properties.js";
import { connect } from "../../src/index.js";
import { filterOf } from "../../src/messages/filter.js";
import { RemotingClient } from "../../src/remoting/client.js";
import { RequestCode } from "../../src/remoting/codes.js";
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

suite("clients", (sharedScope) => {
  const java5 = javaClients(sharedScope, ROCKETMQ_5);
  const java4 = javaClients(sharedScope, ROCKETMQ_4, { headerFormat: "ROCKETMQ" });
  const sql = "TAGS IN ('paid', 'bad') AND (total BETWEEN 10 AND 100 OR city = 'Zürich')";
  const order = (body, tag, properties, delayLevel = 0) => ({ topic, body, tag, properties, delayLevel });

  let javaCluster;
  const onRocketMq = () => (javaCluster ??= startJavaCluster(sharedScope, ROCKETMQ_5, { enablePropertyFilter: true }));

  for (const [name, clients, start] of [
    ["the Java client 5 on RocketMQ", java5, onRocketMq],
    ["the Java client 5 on Jettison", java5, startOurCluster],
    ["the Java client 4 on Jettison", java4, startOurCluster],
  ]) {
    test(`a filter selects the same messages for ${name}, and for our client`, async ({ scope }) => {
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

    test(`each request gets its own reply for ${name}`, async ({ scope }) => {
      const { namesrv } = await start(scope);
      const topic = "questions";
      const client = scope.own(await connect({ namesrv: namesrv.address, timeoutMs: 30_000 }));
      await client.createTopic(topic, { queues: 1 });
      const [asker, answerer] = await Promise.all([0, 1].map(() => clients.producer(scope, namesrv)));
      await clients.consumer(scope, namesrv, { topic, group: "answerers", replyThrough: answerer.name });
      await asker.send({
        topic,
        body: "unheard",
        properties: { REPLY_TO_CLIENT: "gone", CORRELATION_ID: "1", TTL: "1" },
      });
      // That send has shown the asker the broker. A reply that came before its first heartbeat there would fail.
      const [{ address }] = await client.listBrokers();
      const listing = { code: RequestCode.GET_PRODUCER_CONNECTION_LIST, fields: { producerGroup: asker.name } };
      const remoting = scope.own(new RemotingClient({ timeoutMs: 30_000 }));
      await eventually(() => remoting.call(address, listing));

      // The last is long enough to be compressed, both ways.
      const questions = ["ping", "déjà vu", "long ".repeat(10_000)];
      const answers = await Promise.all(questions.map((body) => asker.request({ topic, body })));
      expect(bodies(answers)).toEqual(questions.map((body) => body.toUpperCase()));
      const properties = { MSG_TYPE: "reply", PUSH_REPLY_TIME: expect.stringMatching(/^\d+$/) };
      expect(answers[0]).toMatchObject({ topic: "DefaultCluster_REPLY_TOPIC", properties });

      const outcomes = [expect.stringMatching(/CODE: 1 /), "SEND_OK", "SEND_OK", "SEND_OK"];
      await eventually(() =>
        expect(
          answerer.replies
            .map(({ outcome }) => outcome)
            .sort()
            .reverse(),
        ).toEqual(outcomes),
      );
    });
  }

  test("a filter ends our client's loop on a Java broker that has filters off", async ({ scope }) => {
    const client = await connectWithTopic(scope, (await startJavaCluster(scope, ROCKETMQ_4)).namesrv);
    const refusal = { code: "UNSUPPORTED", message: expect.stringMatching(/enablePropertyFilter/) };
    await expect(client.consume({ topic, group: "g", filter: sql }).next()).rejects.toMatchObject(refusal);
  });

  test("a filter works for our client where RocketMQ 4 lacks the operator", async ({ scope }) => {
    const { namesrv } = await startJavaCluster(scope, ROCKETMQ_4, { enablePropertyFilter: true });
    const client = await connectWithTopic(scope, namesrv);
    for (const tag of ["paid", "sent", "unpaid"]) await client.append({ topic, body: tag, tag });
    const read = () => client.read({ topic, queueId: 0, filter: "TAGS CONTAINS 'paid'" });
    await eventually(async () => expect((await read()).maxOffset).toBe(3));
    expect(bodies((await read()).messages).map(String)).toEqual(["paid", "unpaid"]);
  });
});
