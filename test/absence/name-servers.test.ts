import { expect, test, vi, onTestFinished } from "vitest";

import { encodeLine } from "../../src/format/index.js";
import { startNameServer } from "../../src/namesrv/start-name-server.js";
import { writeDurably } from "../../src/os/index.js";
import { encodeBody, ExtensionCode, LISTEN_OPTIONS, RemotingClient, RemotingServer } from "../../src/remoting/index.js";
import * as v from "valibot";
import { closedAfterTest, Code, Peer } from "../broker/support.js";
import { configsOf } from "../namesrv/support.js";
import { startCluster, statusesOf } from "./support.js";

const FILE = "/namesrv/brokers";

test("one without a directory says that it will forget, and one with a full disk too, until it has saved", async () => {
  const bare = await startCluster({ nameServer: { dir: undefined }, names: ["b"] });
  await bare.b.stop();
  expect(await bare.client.deleteTopic("t")).toMatchObject({
    pending: ["b"],
    warnings: [expect.stringMatching(/forget.*--dir/)],
  });

  const { b, ns, client, pending } = await startCluster({ names: ["b"] });
  await b.stop();
  const mend = ns.disk.fail({ code: "ENOSPC", when: ({ path }) => path.startsWith(FILE) });
  expect(await client.deleteTopic("t")).toMatchObject({
    pending: ["b"],
    warnings: [expect.stringContaining("cannot write")],
  });
  mend();
  await ns.stop();
  await ns.start();
  expect(await pending()).toHaveLength(1);
});

test("its file may end in a torn line. Other damage, a later version and a second user are refused", async () => {
  const { b, ns, client, pending } = await startCluster({ names: ["b"] });
  await b.stop();
  await client.deleteTopic("t");
  await expect(startNameServer({ port: 0, dir: "/namesrv", disk: ns.disk })).rejects.toMatchObject({
    code: "STORE_LOCKED",
  });
  await ns.stop();
  const sound = ns.disk.readFile(FILE);
  const startWith = (content) => writeDurably(ns.disk, FILE, content).then(() => ns.start());
  await expect(startWith(Buffer.from(String(sound).replace('"t"', '"u"')))).rejects.toMatchObject({
    code: "STORE_CORRUPT",
  });
  await expect(startWith(encodeLine({ version: 2 }))).rejects.toMatchObject({ code: "UNSUPPORTED_STORE" });
  await startWith(Buffer.concat([sound, Buffer.from('0badc0de {"changes":[{"ke')]));
  expect(await pending()).toHaveLength(1);
});

test("requests that are malformed change nothing", async () => {
  const { b, ns, pending } = await startCluster({ names: ["b"] });
  await b.stop();
  const order = { id: "1", action: "delete", erase: false, topics: ["t"], reached: [] };
  for (const wrong of [
    { action: "hide" },
    { graceMs: 5 },
    { action: "drop" },
    { topics: ["t", "a b"] },
    { reached: 1 },
  ])
    await expect(new Peer(ns.server).extension("LEAVE_REMOVAL", { ...order, ...wrong })).rejects.toThrow();
  expect(await pending()).toEqual([]);
});

test("a Java broker that is away is named, and nothing waits for it", async () => {
  const { ns, client, pending, registered } = await startCluster({ names: ["a"] });
  const java = new Peer(ns.server);
  const identity = { clusterName: "DefaultCluster", brokerName: "java", brokerAddr: "127.0.0.1:1", brokerId: 0 };
  const table = { dataVersion: { counter: 1, timestamp: 1 }, topicConfigTable: { t: configsOf(["t"])[0] } };
  await java.must(Code.REGISTER_BROKER, identity, { topicConfigSerializeWrapper: table });
  await java.client.close();
  await registered(ns, ["a"]);
  const result = await client.deleteTopic("t");
  expect(result).toMatchObject({
    complete: false,
    pending: [],
    warnings: [expect.stringMatching(/broker java .* no removal can wait/)],
  });
  expect([statusesOf(result), await pending()]).toEqual([{ a: "done", java: "unknown" }, []]);
  await client.retireBroker("java");
  expect(await client.deleteTopic("t")).toMatchObject({ complete: true, warnings: [] });
});

test("with RocketMQ's name server the result says that nobody can know, and it gets no request of ours", async () => {
  const { a, newClient } = await startCluster({ names: ["a"] });
  const brokerAddrTable = { a: { brokerAddrs: { 0: a.server.address }, brokerName: "a", cluster: "DefaultCluster" } };
  const never = () => new Promise(() => {});
  const handlers = {
    ...Object.fromEntries(Object.values(ExtensionCode).map((code) => [code, never])),
    [Code.GET_BROKER_CLUSTER_INFO]: () => ({ body: encodeBody({ brokerAddrTable }) }),
    [Code.GET_ALL_TOPIC_LIST_FROM_NAMESERVER]: () => ({ body: encodeBody({ topicList: ["t"] }) }),
    [Code.DELETE_TOPIC_IN_NAMESRV]: () => ({}),
  };
  const java = closedAfterTest(
    await RemotingServer.start({ ...v.parse(v.object(LISTEN_OPTIONS), {}), port: 0, handlers }),
  );
  const client = await newClient({ namesrv: java.address });
  const told = { complete: true, pending: [], warnings: [expect.stringContaining("does not remember brokers")] };
  expect(await client.eraseByKey({ topic: "t", key: "k" })).toMatchObject(told);
  expect(await client.purgeTopic("t")).toMatchObject(told);
  expect(await client.deleteTopic("t")).toMatchObject(told);
  await expect(client.listPendingRemovals()).rejects.toMatchObject({ code: "UNSUPPORTED" });
});

test("a broker that clients can still find through RocketMQ's name server keeps what it takes meanwhile", async () => {
  const { b, ns, namesrv, newClient, refused } = await startCluster({ names: ["b"] });
  const handlers = Object.fromEntries(
    [Code.GET_BROKER_CLUSTER_INFO, Code.REGISTER_BROKER, Code.UNREGISTER_BROKER].map((code) => [code, () => ({})]),
  );
  const java = closedAfterTest(
    await RemotingServer.start({ ...v.parse(v.object(LISTEN_OPTIONS), {}), port: 0, handlers }),
  );
  await b.stop();
  await b.start({ namesrv: [...namesrv, java.address] });
  await ns.stop();
  // On another port, the name server is out of the broker's reach.
  const aside = await startNameServer({ port: 0, dir: "/namesrv", disk: ns.disk });
  await (await newClient({ namesrv: aside.address })).deleteTopic("t");
  await aside.close();
  await b.server.store.append({ topic: "t", body: "newer" });
  await ns.start();
  await refused(/older messages are gone/);
  expect(b.bodies()).toEqual(["newer"]);
});

test("with one broker, a deletion takes two rounds of requests, and still refuses and cleans up", async () => {
  const { a, ns, client } = await startCluster({ names: ["a"] });
  const routes = new Peer(ns.server);
  await client.createTopic("kept", { protected: true });
  await expect(client.deleteTopic("kept")).rejects.toMatchObject({ code: "TOPIC_PROTECTED" });
  expect(await routes.brokersOf("kept")).toEqual(["a"]);

  const request = RemotingClient.prototype.request;
  const events = [];
  const spy = vi.spyOn(RemotingClient.prototype, "request").mockImplementation(async function (address, sent, ms) {
    const isClients = sent.code !== ExtensionCode.REGISTER_CHANGES && sent.code !== ExtensionCode.REPORT_STORE;
    if (isClients) events.push(">");
    return request.call(this, address, sent, ms).finally(() => isClients && events.push("<"));
  });
  onTestFinished(() => spy.mockRestore());
  const { outcomes, ...result } = await client.deleteTopic("t");
  expect(events.join("")).toBe(">><<>><<");
  expect(result).toMatchObject({ existed: true, complete: true, messages: 1, pending: [], warnings: [] });
  expect([outcomes.map(({ status }) => status), a.bodies(), await routes.brokersOf("t")]).toEqual([
    ["done", "done"],
    undefined,
    [],
  ]);

  const setting = { namespace: "ORDER_TOPIC_CONFIG", key: "ordered" };
  await client.createTopic("ordered");
  await routes.must(Code.PUT_KV_CONFIG, { ...setting, value: "a:4" });
  await client.deleteTopic("ordered");
  expect((await routes.ask(Code.GET_KV_CONFIG, setting)).code).not.toBe(0);
});
