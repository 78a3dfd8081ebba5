import { describe, expect, test } from "vitest";
import { RequestCode } from "../../src/remoting/codes.js";
import { decodeBody, encodeBody } from "../../src/remoting/fields.js";
import { registerBrokerRequest } from "../../src/remoting/registration.js";
import { newTopicConfig } from "../../src/format/topic-config.js";
import { eventually, remotingClient, serve, withCode } from "../remoting/support.js";
import { bodiesOf, drain, follow, numbered, send, startCluster } from "./support.js";

async function twoBrokers(options) {
  const cluster = await startCluster({ brokers: { a: {}, b: {} }, ...options });
  await cluster.client.createTopic("t", { queues: 2 });
  await send(cluster.client, "t", numbered(8));
  const held = () => Object.keys(cluster.brokers).filter((name) => cluster.brokers[name].store.topicInfo("t"));
  return { ...cluster, held };
}

const statuses = ({ outcomes }) => outcomes.map(({ brokerName, status }) => `${brokerName ?? "namesrv"} ${status}`);

async function routedBy({ address }) {
  const response = await remotingClient().request(address, { code: 105, fields: { topic: "t" } });
  return response.code === 17 ? [] : decodeBody(response).queueDatas.map(({ brokerName }) => brokerName);
}

/** A broker named "java" with the topic "t". Like a Java broker, it knows none of Jettison's own requests. */
async function addPlainBroker([nameServer]) {
  const topics = new Map([["t", newTopicConfig("t", 1)]]);
  const offsetTable = new Map([[{ queueId: 0 }, { minOffset: 2, maxOffset: 5, lastUpdateTimestamp: 0 }]]);
  const empty = () => ({ body: encodeBody({}) });
  const handlers = {
    [RequestCode.GET_ALL_TOPIC_CONFIG]: () => ({ body: encodeBody({ topicConfigTable: topics }) }),
    [RequestCode.GET_TOPIC_STATS_INFO]: () => ({ body: encodeBody({ offsetTable }) }),
    [RequestCode.GET_ALL_CONSUMER_OFFSET]: empty,
    [RequestCode.GET_ALL_SUBSCRIPTIONGROUP_CONFIG]: empty,
    [RequestCode.DELETE_TOPIC_IN_BROKER]: ({ fields }) => (topics.delete(fields.topic), {}),
  };
  const server = await serve({ handlers });
  const broker = { clusterName: "DefaultCluster", brokerName: "java", brokerAddr: server.address, brokerId: 0 };
  const table = { session: "s", sequence: 1, dataVersion: {}, topics: [...topics.values()] };
  await remotingClient().call(nameServer.address, registerBrokerRequest({ broker, ...table }));
  return { topics, stop: () => server.close(), restart: () => serve({ handlers, port: server.port }) };
}

describe("listing", () => {
  test("a topic's totals, lag and connected consumers cover all its brokers", async () => {
    const { client, newClient } = await twoBrokers();
    await client.commitOffset({ topic: "t", group: "slow", brokerName: "a", queueId: 0, offset: 1 });
    follow(await newClient(), { topic: "t", group: "live" });
    const lag = [
      { group: "live", unread: 0 },
      { group: "slow", unread: 7 },
    ];
    await eventually(async () => expect((await client.topicInfo("t")).lag).toEqual(lag));
    const summary = { name: "t", queues: 4, messages: 8, brokers: ["a", "b"], consumers: [{ group: "live" }] };
    expect((await client.listTopics()).find(({ name }) => name === "t")).toMatchObject(summary);
    expect(await client.listBrokers()).toMatchObject(
      ["a", "b"].map((brokerName) => ({ brokerName, kind: "jettison" })),
    );
  });

  test("a listing that lacks a broker says so", async () => {
    const { client, nameServers } = await twoBrokers();
    await (await addPlainBroker(nameServers)).stop();
    await expect(client.listTopics()).rejects.toThrow(/broker java .* does not answer/);
    const failures = [];
    expect((await client.topicInfo("t", { onFailure: (one) => failures.push(one) })).brokers).toEqual(["a", "b"]);
    expect(failures).toMatchObject([{ brokerName: "java", error: { code: "CONNECTION_FAILED" } }]);
    expect((await client.listBrokers())[2]).toMatchObject({ kind: undefined, error: { code: "CONNECTION_FAILED" } });
  });
});

describe("creating", () => {
  test("is safe to repeat, and refuses another number of queues", async () => {
    const { client } = await twoBrokers();
    expect(await client.createTopic("t")).toMatchObject({ created: false, queues: 4 });
    await expect(client.createTopic("t", { queues: 3 })).rejects.toEqual(withCode("TOPIC_EXISTS"));
    await expect(client.updateTopic("t", { queues: 1 })).rejects.toThrow(/can only grow/);
    const created = await client.createTopic("__proto__", { brokerName: "b", retentionMs: 60_000 });
    expect(created).toMatchObject({ created: true, brokers: ["b"], retentionMs: 60_000 });
    expect((await client.updateTopic("__proto__", { retentionMs: null })).retentionMs).toBeUndefined();
  });
});

describe("deleting a topic", () => {
  test("covers every broker and name server, reports each, and is safe to repeat", async () => {
    const { client, nameServers, held } = await twoBrokers({ nameServers: 2 });
    const result = await client.deleteTopic("t");
    expect(result).toMatchObject({ existed: true, complete: true, queues: 4, messages: 8 });
    expect(statuses(result)).toEqual(["a done", "b done", "namesrv done", "namesrv done"]);
    expect([held(), await routedBy(nameServers[0]), await routedBy(nameServers[1])]).toEqual([[], [], []]);
    expect(await client.deleteTopic("t")).toMatchObject({ existed: false, complete: true });
    expect(await client.history({ topic: "t" })).toMatchObject([{ action: "delete" }, { action: "delete" }]);
  });

  test("goes on past servers that are down, names them, and finishes when it is repeated", async () => {
    const { client, nameServers, startNs, held } = await twoBrokers({ nameServers: 2 });
    const java = await addPlainBroker(nameServers);
    await Promise.all([java.stop(), nameServers[1].close()]);
    const error = await client.deleteTopic("t").catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: "PARTIAL_FAILURE",
      message: expect.stringMatching(/broker java.*name server/),
    });
    expect(statuses(error.result)).toEqual(["a done", "b done", "java failed", "namesrv done", "namesrv failed"]);
    expect(held()).toEqual([]);

    await Promise.all([java.restart(), startNs(nameServers[1].port)]);
    expect(await client.deleteTopic("t")).toMatchObject({ complete: true, messages: 3, bytes: undefined });
    expect(java.topics.size).toBe(0);
  });

  test("on one broker while a name server is down leaves all name servers listing only the other", async () => {
    const brokers = { a: { registerIntervalMs: 200 }, b: { registerIntervalMs: 200 } };
    const cluster = await twoBrokers({ nameServers: 2, brokers });
    await cluster.nameServers[1].close();
    await remotingClient().call(cluster.brokers.a.address, { code: 215, fields: { topic: "t" } });
    expect(await routedBy(cluster.nameServers[0])).toEqual(["b"]);
    const restored = await cluster.startNs(cluster.nameServers[1].port);
    await eventually(async () => {
      const { clusterAddrTable } = decodeBody(await remotingClient().call(restored.address, { code: 106 }));
      expect(clusterAddrTable.DefaultCluster).toHaveLength(2);
    });
    expect(await routedBy(restored)).toEqual(["b"]);
  });

  test("in one cluster leaves another's route and traffic alone, and a mistyped cluster is refused", async () => {
    const { client, newClient } = await startCluster({ brokers: { a: { clusterName: "A" }, b: { clusterName: "B" } } });
    await expect(client.createTopic("t")).rejects.toThrow(/Say which/);
    await expect(newClient({ cluster: "C" })).rejects.toThrow('The clusters are "A", "B"');
    const [inA, inB] = [await newClient({ cluster: "A" }), await newClient({ cluster: "B" })];
    for (const one of [inA, inB]) await one.createTopic("t");
    await send(inB, "t", ["before"]);
    await inA.deleteTopic("t");
    await send(client, "t", ["after"]);
    expect(bodiesOf(await drain(inB, { topic: "t", group: "g" })).sort()).toEqual(["after", "before"]);
  });

  test("is not undone by a client that still has the route", async () => {
    const { client, newClient, held } = await twoBrokers({ brokers: { a: { autoCreateBlockMs: 0 } } });
    await (await newClient()).deleteTopic("t");
    await expect(client.append({ topic: "t", body: "x" })).rejects.toEqual(withCode("TOPIC_NOT_FOUND"));
    expect(held()).toEqual([]);
  });

  test("deletes nothing if one broker refuses one name", async () => {
    const { client, brokers, held } = await twoBrokers();
    await client.createTopic("kept");
    await brokers.b.store.updateTopic("kept", { protected: true });
    await expect(client.deleteTopics(["t", "kept"])).rejects.toEqual(withCode("TOPIC_PROTECTED"));
    await expect(client.deleteTopics(["t", "TBW102"])).rejects.toEqual(withCode("SYSTEM_TOPIC"));
    await expect(client.purgeTopic("kept")).rejects.toEqual(withCode("TOPIC_PROTECTED"));
    await expect(client.deleteTopic("t", { erase: "yes" })).rejects.toEqual(withCode("INVALID_ARGUMENT"));
    expect(held()).toEqual(["a", "b"]);
  });
});

describe("erasing and purging", () => {
  test("an erasure can be awaited on every broker", async () => {
    const { client } = await twoBrokers();
    const reclaimed = await (await client.deleteTopic("t", { erase: true })).reclaimed;
    expect(reclaimed.map(({ brokerName, erasure }) => [brokerName, erasure.erasedBytes > 0])).toEqual([
      ["a", true],
      ["b", true],
    ]);
    expect(await client.history({ topic: "t" })).toMatchObject([{ state: "erased" }, { state: "erased" }]);
  });

  test("a purge keeps the topic, and what it dropped can be erased later", async () => {
    const { client } = await twoBrokers();
    expect(await client.purgeTopic("t")).toMatchObject({ messages: 8, complete: true });
    expect(await client.topicInfo("t")).toMatchObject({ queues: 4, messages: 0 });
    await (
      await client.eraseDeleted("t")
    ).reclaimed;
    expect((await client.stats()).map(({ erasure }) => erasure.erasedBytes > 0)).toEqual([true, true]);
  });

  test("what a Java broker cannot do is refused before anything changes", async () => {
    const { client, nameServers } = await twoBrokers();
    await addPlainBroker(nameServers);
    const attempts = [
      () => client.deleteTopic("t", { erase: true }),
      () => client.deleteTopic("deleted-earlier", { erase: true }),
      () => client.purgeTopic("t"),
      () => client.eraseDeleted("t"),
      () => client.cleanUnusedTopic({ erase: true }),
      () => client.updateTopic("t", { protected: true }),
      () => client.updateTopic("t", { retentionMs: 1000 }),
      () => client.history(),
    ];
    for (const attempt of attempts) await expect(attempt()).rejects.toEqual(withCode("UNSUPPORTED"));
    expect(await client.topicInfo("t")).toMatchObject({ messages: 11, protected: false, retentionMs: undefined });

    await client.createTopic("ours", { brokerName: "a" });
    expect((await client.deleteTopic("ours", { erase: true })).existed).toBe(true);
  });
});

test("a group is deleted with its offsets, once it has no members", async () => {
  const { client } = await twoBrokers();
  const loop = follow(client, { topic: "t", group: "g" });
  await eventually(() => expect(loop.messages).toHaveLength(8));
  await expect(client.deleteGroup("g")).rejects.toEqual(withCode("GROUP_BUSY"));
  await loop.stop();
  expect(statuses(await client.deleteGroup("g"))).toEqual(["a done", "b done"]);
  expect(await client.groupInfo("g")).toBeUndefined();
  expect((await client.deleteGroup("g")).existed).toBe(false);
  expect(await drain(client, { topic: "t", group: "g" })).toHaveLength(8);
});
