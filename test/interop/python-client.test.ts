// The Python client wraps RocketMQ's C++ one, so this tests both.
import { describe, expect } from "vitest";
import { connect } from "../../src/index.js";
import { ACCOUNTS, ADMIN, ORDINARY } from "./support/accounts.js";
import { hasPythonClient } from "./support/build.js";
import { pythonClients as clients } from "./support/clients.js";
import { bodies } from "./support/samples.js";
import { startOurCluster } from "./support/servers.js";
import { eventually, suite, test } from "./support/suite.js";

const topic = "orders";

async function setUp(scope, options = {}, credentials = undefined) {
  const { namesrv } = await startOurCluster(scope, { delayLevelsMs: new Array(18).fill(50), ...options });
  const client = scope.own(await connect({ namesrv: namesrv.address, credentials }));
  await client.createTopic(topic, { queues: 2 });
  return { namesrv, client };
}

describe.runIf(hasPythonClient)("on x86-64", () => {
  suite("the Python client on Jettison", () => {
    for (const kind of ["push", "orderly"]) {
      test(`a consumer of the kind "${kind}" gets the tags that it asks for, and commits`, async ({ scope }) => {
        const { namesrv, client } = await setUp(scope);
        const producer = await clients.producer(scope, namesrv);
        const detailed = { topic, body: "déjà 支付", tag: "paid", keys: ["o-17", "u-3"] };
        const compressed = { topic, body: "large ".repeat(10_000), tag: "paid" };
        const delayed = { topic, body: "delayed", tag: "refund", delayLevel: 1 };
        const oneway = { topic, body: "oneway", tag: "refund" };
        for (const message of [{ topic, body: "other", tag: "other" }, detailed, compressed, delayed]) {
          await producer.send(message);
        }
        await producer.sendOneway(oneway);

        const { received } = await clients.consumer(scope, namesrv, {
          kind,
          group: "g",
          topic,
          tags: "paid || refund",
        });
        const expected = bodies([detailed, compressed, delayed, oneway]).sort();
        await eventually(() => expect(bodies(received).sort()).toEqual(expected));
        expect(received.find(({ body }) => body === detailed.body)).toMatchObject({ tag: "paid", keys: detailed.keys });
        await eventually(async () => expect((await client.topicInfo(topic)).lag).toEqual([{ group: "g", unread: 0 }]));
      });
    }

    test("a client that signs sends, consumes and has a message retried", async ({ scope }) => {
      const { namesrv } = await setUp(scope, { accounts: ACCOUNTS }, ADMIN);
      await (await clients.producer(scope, namesrv, ORDINARY)).send({ topic, body: "fails", tag: "bad" });
      const options = { ...ORDINARY, group: "g", topic, failingTag: "bad" };
      const { received } = await clients.consumer(scope, namesrv, options);
      const deliveries = [0, 1].map((reconsumeTimes) => ({ body: "fails", reconsumeTimes }));
      await eventually(() => expect(received.slice(0, 2)).toMatchObject(deliveries));
    });
  });
});
