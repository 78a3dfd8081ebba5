// What Java's clients and servers do only when they are asked to, or at a large scale.
import { expect } from "vitest";
import { newTopicConfig } from "../../src/format/topic-config.js";
import { connect, startBroker } from "../../src/index.js";
import { RemotingClient } from "../../src/remoting/client.js";
import { MAX_PLAIN_TOPICS, registerBrokerRequest } from "../../src/remoting/registration.js";
import { javaClients } from "./support/clients.js";
import { ROCKETMQ_5, startJavaBroker, startJavaNameServer } from "./support/java.js";
import { bodies } from "./support/samples.js";
import { registered, startOurCluster, startOurNameServer } from "./support/servers.js";
import { eventually, suite, suiteForEachLine, test } from "./support/suite.js";

const topic = "orders";

suite("the Java client 5", (sharedScope) => {
  const clients = javaClients(sharedScope, ROCKETMQ_5, { properties: { "com.rocketmq.heartbeat.v2": true } });

  test("with autoBatch stores each message with its own keys", async ({ scope }) => {
    const { namesrv, broker } = await startOurCluster(scope);
    await broker.store.createTopic(topic, { queues: 1 });
    const producer = await clients.producer(scope, namesrv, { autoBatch: true });
    const sent = [["ann"], ["bob", "cy"], []].map((keys, index) => ({ topic, body: `${index}`, keys }));
    await Promise.all(sent.map((message) => producer.send(message)));

    const { messages } = broker.store.read({ topic, queueId: 0 });
    // They came in one request.
    expect(new Set(messages.map(({ bornTimestamp }) => bornTimestamp)).size).toBe(1);
    const stored = messages.map(({ body, keys }) => ({ topic, body: String(body), keys }));
    expect(stored.sort((a, b) => a.body - b.body)).toEqual(sent);
  });

  test("with heartbeat V2 goes on when Jettison takes a Java broker's address", async ({ scope }) => {
    const namesrv = await startOurNameServer(scope);
    const java = await registered(namesrv, await startJavaBroker(scope, ROCKETMQ_5, { namesrv }));
    const client = scope.own(await connect({ namesrv: namesrv.address, timeoutMs: 30_000 }));
    await client.createTopic(topic, { queues: 1 });
    const { received } = await clients.consumer(scope, namesrv, { group: "g", topic });
    await client.append({ topic, body: "before" });
    await eventually(() => expect(bodies(received)).toEqual(["before"]));
    // Several heartbeats, after which the client leaves its subscriptions out.
    await new Promise((resolve) => setTimeout(resolve, 3000));
    await java.kill();

    // With no name server to tell, the route stays away, and the client has no reason to divide the queues again.
    const port = Number(java.address.split(":")[1]);
    const { store } = scope.own(await startBroker({ dir: scope.tempDir(), port, brokerName: "java" }));
    await store.createTopic(topic, { queues: 1 });
    await eventually(async () => {
      await store.append({ topic, body: "after" });
      expect(bodies(received)).toContain("after");
    });
  });
});

suiteForEachLine("servers", (line) => {
  test("its name server reads our compressed registration", async ({ scope }) => {
    const { address } = await startJavaNameServer(scope, line);
    const client = scope.own(new RemotingClient({ timeoutMs: 60_000 }));
    const topics = Array.from({ length: MAX_PLAIN_TOPICS + 1 }, (_, index) => newTopicConfig(`t${index}`, 3));
    const broker = { clusterName: "main", brokerName: "a", brokerAddr: "127.0.0.1:1", brokerId: 0 };
    const dataVersion = { counter: 1, timestamp: 1 };
    await client.call(address, registerBrokerRequest({ broker, dataVersion, topics, session: "s", sequence: 1 }));
    const route = await client.call(address, { code: 105, fields: { topic: topics.at(-1).topicName } });
    expect(JSON.parse(route.body).queueDatas).toMatchObject([{ brokerName: "a", perm: 6, writeQueueNums: 3 }]);
  });
});
