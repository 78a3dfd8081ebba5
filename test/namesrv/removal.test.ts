import { describe, expect, test, vi } from "vitest";
import { silentLogger } from "../../src/api/logger.js";
import { BatchUnregistrationService } from "../../src/namesrv/batch-unregistration-service.js";
import { RouteInfoManager } from "../../src/namesrv/route-info-manager.js";
import { RequestCode } from "../../src/remoting/codes.js";
import { registerBrokerRequest } from "../../src/remoting/registration.js";
import { SimulatedClock } from "../../src/testing/simulated-clock.js";
import { eventually } from "../remoting/support.js";
import { BUILT_IN, configsOf, identityOf, nameServer } from "./support.js";

describe("a broker leaves", () => {
  test("by unregistering, and takes its own routes alone, before the reply", async () => {
    const ns = await nameServer();
    const a = ns.broker("a", { clusterName: "other" });
    await a.register(["shared", "own"]);
    await ns.broker("b").register(["shared"]);
    await a.unregister();
    expect(await ns.holders("shared")).toEqual(["b"]);
    expect(await ns.ask(RequestCode.GET_ALL_TOPIC_LIST_FROM_NAMESERVER)).toEqual({ topicList: ["shared"] });
    expect((await ns.ask(RequestCode.GET_BROKER_CLUSTER_INFO)).clusterAddrTable).toEqual({ main: ["b"] });
  });

  test("when its connection closes, with every other broker of that connection", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await a.register(["t"]);
    const table = { session: "s", sequence: 1, dataVersion: {}, topics: configsOf(["t"]) };
    await a.send(registerBrokerRequest({ broker: identityOf("b"), ...table }));
    await ns.broker("c").register(["t"]);
    expect(await ns.holders("t")).toEqual(["a", "b", "c"]);
    await a.disconnect();
    await eventually(async () => expect(await ns.holders("t")).toEqual(["c"]));
  });

  test("at the first scan after 120 s of silence, or after its own time, and is hung up on", async () => {
    const ns = await nameServer({ limits: undefined });
    const onDisconnect = vi.fn();
    await ns.broker("a", {}, { onDisconnect }).register(["t"]);
    await ns.broker("brief").register(["t"], { timeoutMs: 15_000 });
    await ns.broker("patient").register(["t"], { timeoutMs: 200_000 });
    const after = async (ms) => (await ns.advance(ms), ns.holders("t"));
    expect(await after(19_999)).toEqual(["a", "brief", "patient"]);
    expect(await after(1)).toEqual(["a", "patient"]);
    expect(await after(99_999)).toEqual(["a", "patient"]);
    expect(await after(1)).toEqual(["patient"]);
    await eventually(() => expect(onDisconnect).toHaveBeenCalledOnce());
    expect(await after(79_999)).toEqual(["patient"]);
    expect(await after(1)).toEqual([]);
  });

  test("not while it sends heartbeats", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await a.register(["t"]);
    for (let beat = 0; beat < 4; beat++) {
      await ns.advance(100_000);
      await a.send({ code: RequestCode.BROKER_HEARTBEAT, fields: a.identity });
    }
    expect(await ns.holders("t")).toEqual(["a"]);
  });

  test("neither sooner nor later when the wall clock jumps", async () => {
    const ns = await nameServer();
    await ns.broker("a").register(["t"]);
    ns.clock.setNowMs(ns.clock.nowMs() + 86_400_000);
    await ns.advance(60_000);
    expect(await ns.holders("t")).toEqual(["a"]);
    ns.clock.setNowMs(0);
    await ns.advance(60_000);
    expect(await ns.holders("t")).toEqual([]);
  });
});

describe("a stale event evicts nobody", () => {
  test.each(["register", "registerAsJava"])("the old connection's close, farewell or late %s", async (how) => {
    const ns = await nameServer();
    const [old, current] = [ns.broker("a"), ns.broker("a")];
    await old[how](["t"]);
    await current[how](["t"]);
    await expect(old[how](["t", "stale"])).rejects.toThrow(/newer registration/);
    await old.unregister();
    await old.disconnect();
    await ns.advance(10_000);
    expect([await ns.holders("t"), await ns.holders("stale")]).toEqual([["a"], []]);
  });

  test("the farewell or expiry of a master that has been replaced at another address", async () => {
    const ns = await nameServer();
    const [old, replacement] = [ns.broker("a"), ns.broker("a", { brokerAddr: "127.0.0.1:2" })];
    await old.registerAsJava(["t"]);
    await replacement.registerAsJava(["t"], { fields: { heartbeatTimeoutMillis: 500_000 } });
    await old.unregister();
    await ns.advance(130_000);
    expect((await ns.route("t")).brokerDatas[0].brokerAddrs).toEqual({ 0: "127.0.0.1:2" });
    await replacement.unregister();
    expect(await ns.ask(RequestCode.GET_BROKER_CLUSTER_INFO)).toEqual({ brokerAddrTable: {}, clusterAddrTable: {} });
  });

  test("a deposed master's registration", async () => {
    const ns = await nameServer();
    await ns.broker("a", { brokerAddr: "127.0.0.1:2" }).registerAsJava(BUILT_IN, { stateVersion: 2 });
    await ns.broker("a").registerAsJava(BUILT_IN, { stateVersion: 1 });
    expect((await ns.route(BUILT_IN[0])).brokerDatas[0].brokerAddrs).toEqual({ 0: "127.0.0.1:2" });
  });
});

describe("RouteInfoManager", () => {
  function setUp() {
    const clock = new SimulatedClock();
    const routes = new RouteInfoManager(clock, silentLogger);
    const register = (name, channel) => {
      const dataVersion = { counter: 0, stateVersion: 0, timestamp: 0 };
      const identity = identityOf(name, { brokerAddr: `${name}:1` });
      routes.registerBroker({ identity, dataVersion, timeoutMs: 1000, topics: new Map([["t", {}]]) }, channel);
    };
    return { clock, routes, register };
  }
  const channel = (id) => ({ id, closed: false, destroy: vi.fn() });

  test("a removal that is still queued does not evict a registration that has come since", async () => {
    const { clock, routes, register } = setUp();
    const first = channel(1);
    register("a", first);
    routes.onChannelDestroy(first);
    register("a", channel(2));
    expect(routes.unregistrations.queue.length).toBe(1);
    await clock.nextTurn();
    expect([routes.unregistrations.queue.length, routes.brokerCount, routes.topics.has("t")]).toEqual([0, 1, true]);
  });

  test("a registration on a connection that has closed is refused", () => {
    const { routes, register } = setUp();
    expect(() => register("a", { ...channel(1), closed: true })).toThrow(/Register again/);
    expect(routes.groups.size).toBe(0);
  });

  test("all three ways of leaving end in one call of unRegisterBroker", async () => {
    const { clock, routes, register } = setUp();
    const channels = [channel(1), channel(2), channel(3)];
    register("silent", channels[0]);
    await clock.advance(1000);
    register("polite", channels[1]);
    register("cut", channels[2]);
    const unRegisterBroker = vi.spyOn(routes, "unRegisterBroker");
    routes.scanNotActiveBroker();
    routes.onChannelDestroy(channels[2]);
    await routes.submitUnregistration(identityOf("polite", { brokerAddr: "polite:1" }), channels[1]);
    expect(unRegisterBroker).toHaveBeenCalledOnce();
    expect(routes.removed).toEqual({ expired: 1, disconnected: 1, unregistered: 1 });
    expect([routes.groups.size, routes.topics.size]).toEqual([0, 0]);
  });
});

test("a full queue of removals is drained, and none is dropped", async () => {
  const batches = [];
  const service = new BatchUnregistrationService((batch) => batches.push(batch), new SimulatedClock(), 3);
  await Promise.all([1, 2, 3, 4, 5, 6, 7].map((removal) => service.submit(removal)));
  expect(batches).toEqual([[1, 2, 3], [4, 5, 6], [7]]);
});

test("disposing of a name server closes it", async () => {
  const ns = await nameServer();
  await ns[Symbol.asyncDispose]();
  await expect(ns.route("t")).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
});
