import { describe, expect, test } from "vitest";
import { RequestCode } from "../../src/remoting/codes.js";
import { extensionRequest } from "../../src/remoting/extensions.js";
import { decodeBody } from "../../src/remoting/fields.js";
import { SEQUENCE_FIELD } from "../../src/remoting/registration.js";
import { BUILT_IN, configsOf, nameServer } from "./support.js";

const deleteRoute = (ns, topic, clusterName) => ns.call(RequestCode.DELETE_TOPIC_IN_NAMESRV, { topic, clusterName });

test("deleting a topic in one cluster leaves its route in another, and naming no cluster deletes it in all", async () => {
  const ns = await nameServer();
  await ns.broker("a", { clusterName: "A" }).register(["t"]);
  await ns.broker("b", { clusterName: "B" }).registerAsJava(["t"]);
  await deleteRoute(ns, "t", "A");
  await deleteRoute(ns, "t", "mistyped");
  expect(await ns.holders("t")).toEqual(["b"]);
  await deleteRoute(ns, "t");
  expect(await ns.route("t")).toBeUndefined();
});

test("a topic's order setting goes with its last route", async () => {
  const ns = await nameServer();
  const setting = { namespace: "ORDER_TOPIC_CONFIG", key: "t" };
  await ns.call(RequestCode.PUT_KV_CONFIG, { ...setting, value: "a:4" });
  expect(decodeBody(await ns.broker("a").registerAsJava(["t"]))).toEqual({ table: { t: "a:4" } });
  expect((await ns.call(RequestCode.GET_KV_CONFIG, setting)).fields.value).toBe("a:4");
  await deleteRoute(ns, "t");
  await expect(ns.call(RequestCode.GET_KV_CONFIG, setting)).rejects.toMatchObject({ responseCode: 22 });
});

describe("a Jettison broker", () => {
  async function sendChanges(broker, changes) {
    const defaults = { brokerAddr: broker.identity.brokerAddr, session: "s", changed: [], deleted: [] };
    return decodeBody(await broker.send(extensionRequest("REGISTER_CHANGES", { ...defaults, ...changes }))).applied;
  }

  test("loses the route of a topic that it no longer lists, and a late registration cannot restore it", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await ns.broker("b").register(["t"]);
    await a.register(["t", "kept"], { sequence: 1 });
    await a.register(["kept"], { sequence: 2 });
    await a.register(["t", "kept"], { sequence: 1 });
    await ns.broker("a").register(["t", "kept"], { sequence: 1 });
    expect([await ns.holders("t"), await ns.holders("kept")]).toEqual([["b"], ["a"]]);
  });

  test("is not taken back in time after it has left, but may start anew", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await a.register([], { sequence: 5 });
    await a.unregister();
    await expect(ns.broker("a").register(["t"], { sequence: 4 })).rejects.toThrow(/newer registration/);
    await ns.broker("a").register(["u"], { session: "next life", sequence: 0 });
    expect([await ns.holders("t"), await ns.holders("u")]).toEqual([[], ["a"]]);
  });

  test("may send changes alone, if they follow on from what the name server holds", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    const change = { baseSequence: 1, sequence: 2, changed: configsOf(["new"]), deleted: ["old"] };
    expect(await sendChanges(a, change)).toBe(false);
    expect((await a.register(["old", "kept"])).fields[SEQUENCE_FIELD]).toBeDefined();
    expect(await sendChanges(a, { ...change, baseSequence: 0 })).toBe(false);
    expect(await sendChanges(a, { ...change, session: "other" })).toBe(false);
    expect(await sendChanges(ns.broker("a"), change)).toBe(false);
    expect(await ns.holders("old")).toEqual(["a"]);

    expect(await sendChanges(a, change)).toBe(true);
    await a.register(["old", "kept"], { sequence: 1 });
    expect((await ns.ask(RequestCode.GET_ALL_TOPIC_LIST_FROM_NAMESERVER)).topicList).toEqual(["kept", "new"]);
  });

  test("gets back a route that was deleted on the name server alone, since the topic is still there", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await a.register(["t"]);
    await deleteRoute(ns, "t");
    await a.register(["t"]);
    expect(await ns.holders("t")).toEqual(["a"]);
  });
});

describe("a Java broker", () => {
  async function javaCluster() {
    const ns = await nameServer();
    const a = ns.broker("a");
    const register = async (topics, counter) => (await a.registerAsJava(topics, { counter }), ns.holders("t"));
    await register([...BUILT_IN, "t"], 5);
    return { ns, register };
  }

  test("does not restore a deleted route with a table from before the deletion", async () => {
    const { ns, register } = await javaCluster();
    await deleteRoute(ns, "t");
    expect(await register([...BUILT_IN, "t"], 5)).toEqual([]);
    await register(BUILT_IN, 6);
    await ns.advance(60_000);
    expect(await register([...BUILT_IN, "t"], 5)).toEqual([]);
  });

  test("gets the route back at once when the topic is created again", async () => {
    const { ns, register } = await javaCluster();
    await deleteRoute(ns, "t");
    expect(await register(["t"], 7)).toEqual(["a"]);
  });

  test("gets the route back after 30 s if the topic was never deleted on it", async () => {
    const { ns, register } = await javaCluster();
    await deleteRoute(ns, "t");
    await ns.advance(30_000);
    expect(await register([...BUILT_IN, "t"], 5)).toEqual(["a"]);
  });

  test("loses the route of a topic that three periodic tables in a row have lacked", async () => {
    const { register } = await javaCluster();
    expect([await register(BUILT_IN, 6), await register(BUILT_IN, 6)]).toEqual([["a"], ["a"]]);
    expect(await register(BUILT_IN, 6)).toEqual([]);
  });

  test("keeps its routes through tables that are partial or split", async () => {
    const { register } = await javaCluster();
    for (let counter = 6; counter < 10; counter++) expect(await register(["other"], counter)).toEqual(["a"]);
    for (const part of [["t"], BUILT_IN, BUILT_IN, ["t"], ["t"], BUILT_IN, BUILT_IN, ["t"]]) {
      expect(await register(part, 10)).toEqual(["a"]);
    }
  });

  test("does not get a deleted route back from a lagging slave when the master goes", async () => {
    const ns = await nameServer();
    const [master, slave] = [ns.broker("a"), ns.broker("a", { brokerId: 1, brokerAddr: "127.0.0.1:2" })];
    await master.registerAsJava([...BUILT_IN, "t"]);
    await slave.registerAsJava([...BUILT_IN, "t"]);
    await deleteRoute(ns, "t");
    await master.unregister();
    await ns.advance(60_000);
    await slave.registerAsJava([...BUILT_IN, "t"]);
    expect([await ns.holders("t"), await ns.holders(BUILT_IN[0])]).toEqual([[], ["a"]]);
  });
});
