import { expect } from "vitest";
import { connect } from "../../src/index.js";
import { goClients, javaClients, startTraffic } from "./support/clients.js";
import { ROCKETMQ_4, ROCKETMQ_5 } from "./support/java.js";
import { bodies } from "./support/samples.js";
import { startOurBrokerProcess, startOurCluster, startOurNameServer } from "./support/servers.js";
import { eventually, suite, test } from "./support/suite.js";

const topic = "orders";
const sorted = (messages) => bodies(messages).sort();

async function createTopic(scope, namesrv) {
  const client = scope.own(await connect({ namesrv: namesrv.address }));
  await client.createTopic(topic, { queues: 4 });
  return client;
}

/** Waits until `list` has grown by `count`. */
function grows(list, count = 8) {
  const target = list.length + count;
  return eventually(() => expect(list.length).toBeGreaterThanOrEqual(target));
}

/** A message may come again after a rebalance or a crash, but none comes before the one ahead of it in its queue. */
function expectInOrder(deliveries) {
  const next = new Map();
  for (const { queueId, queueOffset } of deliveries.toSorted((a, b) => a.arrival - b.arrival)) {
    expect(queueOffset, `queue ${queueId}`).toBeLessThanOrEqual(next.get(queueId) ?? 0);
    next.set(queueId, Math.max(next.get(queueId) ?? 0, queueOffset + 1));
  }
}

function everyClientTests(clients, kinds) {
  test("every kind of send reaches every kind of consumer", async ({ scope }) => {
    const { namesrv } = await startOurCluster(scope);
    await createTopic(scope, namesrv);
    const start = (kind, group, tags) => clients.consumer(scope, namesrv, { kind, group, topic, tags });
    const everything = await Promise.all(kinds.map((kind) => start(kind, `all-${kind}`, "*")));
    const filtered = await Promise.all(kinds.map((kind) => start(kind, `some-${kind}`, "paid || refund")));

    const detailed = { topic, body: "déjà 支付", tag: "paid", keys: ["o-17", "u-3"], properties: { città: "Zürich" } };
    const compressed = { topic, body: "large ".repeat(100_000), tag: "other" };
    const delayed = { topic, body: "delayed", tag: "other", delayLevel: 1 };
    const oneway = { topic, body: "oneway", tag: "other" };
    const batch = ["refund", "other", "paid"].map((tag) => ({ topic, body: `batch-${tag}`, tag, keys: [tag] }));
    const producer = await clients.producer(scope, namesrv);
    for (const message of [detailed, compressed, delayed]) await producer.send(message);
    await producer.sendBatch(batch);
    await producer.sendOneway(oneway);

    for (const { received } of everything) {
      await eventually(() =>
        expect(sorted(received)).toEqual(sorted([detailed, compressed, delayed, oneway, ...batch])),
      );
      for (const sent of [detailed, ...batch])
        expect(received.find(({ body }) => body === sent.body)).toMatchObject(sent);
    }
    for (const { received } of filtered) {
      await eventually(() => expect(sorted(received)).toEqual(sorted([detailed, batch[0], batch[2]])));
    }
  });

  test("a send to an unknown topic creates it", async ({ scope }) => {
    const { namesrv } = await startOurCluster(scope);
    const producer = await clients.producer(scope, namesrv);
    const { queueId, queueOffset } = await producer.send({ topic: "fresh", body: "first" });
    const client = scope.own(await connect({ namesrv: namesrv.address }));
    const { messages } = await eventually(() => client.read({ topic: "fresh", queueId, offset: queueOffset }));
    expect(bodies(messages).map(String)).toEqual(["first"]);
  });

  test("nothing is lost through a rebalance and the broker's kill -9", async ({ scope }) => {
    const namesrv = await startOurNameServer(scope);
    const broker = await startOurBrokerProcess(scope, namesrv);
    const client = await createTopic(scope, namesrv);
    const join = () => Promise.all(kinds.map((kind) => clients.consumer(scope, namesrv, { kind, group: kind, topic })));
    const allReceive = (consumers) => Promise.all(consumers.map(({ received }) => grows(received)));

    const traffic = startTraffic(scope, await clients.producer(scope, namesrv), topic);
    const first = await join();
    await allReceive(first);
    const second = await join();
    await allReceive([...first, ...second]);

    await broker.kill();
    await grows(traffic.failures, 1);
    await broker.restart();
    await grows(traffic.acknowledged);
    const afterRestart = traffic.acknowledged.at(-1);
    const groups = kinds.map((_, index) => () => [...first[index].received, ...second[index].received]);
    for (const deliveries of groups) await eventually(() => expect(bodies(deliveries())).toContain(afterRestart));

    await Promise.all(first.map((consumer) => consumer.stop()));
    await grows(traffic.acknowledged);
    await traffic.stop();

    for (const [index, kind] of kinds.entries()) {
      await eventually(() => {
        const delivered = new Set(bodies(groups[index]()));
        const lost = traffic.acknowledged.filter((body) => !delivered.has(body));
        expect(lost, kind).toEqual([]);
      });
      if (kind === "orderly") expectInOrder(groups[index]());
      await eventually(async () =>
        expect((await client.topicInfo(topic)).lag).toContainEqual({ group: kind, unread: 0 }),
      );
    }
  });
}

// Between them, the Java clients use both header formats.
for (const [line, headerFormat] of [
  [ROCKETMQ_5, "JSON"],
  [ROCKETMQ_4, "ROCKETMQ"],
]) {
  suite(`the Java client ${line.clients} on Jettison`, (sharedScope) => {
    const clients = javaClients(sharedScope, line, { headerFormat });
    everyClientTests(clients, ["push", "orderly", "lite-pull"]);

    test("a message that keeps failing is retried, and then becomes a dead letter", async ({ scope }) => {
      const { namesrv } = await startOurCluster(scope);
      const client = await createTopic(scope, namesrv);
      const options = { group: "billing", topic, failingTag: "bad", maxRetries: 2 };
      const { received } = await clients.consumer(scope, namesrv, options);
      const producer = await clients.producer(scope, namesrv);
      const { msgId } = await producer.send({ topic, body: "fails", tag: "bad" });

      const deadLetter = { body: Buffer.from("fails"), properties: { RETRY_TOPIC: topic, ORIGIN_MESSAGE_ID: msgId } };
      const deadLetters = async () => (await client.read({ topic: "%DLQ%billing", queueId: 0 })).messages;
      await eventually(async () => expect(await deadLetters()).toMatchObject([deadLetter]));
      expect(received).toMatchObject([0, 1, 2].map((reconsumeTimes) => ({ topic, body: "fails", reconsumeTimes })));
    });

    test("our consumer and a Java one share a group's queues", async ({ scope }) => {
      const { namesrv } = await startOurCluster(scope);
      const client = await createTopic(scope, namesrv);
      const java = await clients.consumer(scope, namesrv, { group: "shared", topic });
      const ours = [];
      const loop = (async () => {
        for await (const message of client.consume({ topic, group: "shared" })) ours.push(message);
      })();

      const queues = (messages, body) => messages.filter((one) => String(one.body) === body).map((one) => one.queueId);
      let round = 0;
      // Until the group has settled, both may get a message. Each round has one message in every queue.
      await eventually(async () => {
        const body = `round-${round++}`;
        await client.appendBatch([0, 1, 2, 3].map((queueId) => ({ topic, queueId, body })));
        const shares = () => [queues(ours, body).sort(), queues(java.received, body).sort()];
        await eventually(() => expect(new Set(shares().flat()).size).toBe(4));
        expect(shares().sort().join(" ")).toBe("0,1 2,3");
      });
      await client.close();
      await loop;
    });
  });
}

suite("the Go client on Jettison", () => everyClientTests(goClients, ["push"]));
