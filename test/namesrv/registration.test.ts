import fc from "fast-check";
import { deflateSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { MAX_INFLATED_BYTES, readRegistration } from "../../src/namesrv/registration-body.js";
import { RequestCode } from "../../src/remoting/codes.js";
import { encodeBody } from "../../src/remoting/fields.js";
import { registerBrokerRequest } from "../../src/remoting/registration.js";
import { eventually, jsonFrame, rawPeer, remotingClient, withCode } from "../remoting/support.js";
import { BUILT_IN, configsOf, identityOf, nameServer } from "./support.js";

describe("routes", () => {
  test("have bare broker ids and no white space for Go, and are standard JSON for newer clients", async () => {
    const ns = await nameServer();
    await ns.broker("a", { brokerAddr: "127.0.0.1:1" }).register(["t"]);
    const { socket, received } = await rawPeer(ns);
    for (const version of [317, 409])
      socket.write(jsonFrame(`{"code":105,"version":${version},"extFields":{"topic":"t"}}`));
    await eventually(() => expect(received).toHaveLength(2));
    expect(received[0].body.toString()).toContain('"brokerAddrs":{0:"127.0.0.1:1"}');
    expect(JSON.parse(received[1].body)).toEqual({
      brokerDatas: [{ brokerAddrs: { 0: "127.0.0.1:1" }, brokerName: "a", cluster: "main", enableActingMaster: false }],
      filterServerTable: {},
      queueDatas: [{ brokerName: "a", perm: 6, readQueueNums: 4, writeQueueNums: 4, topicSysFlag: 0 }],
    });
  });

  test("treat __proto__ as any other name", async () => {
    const ns = await nameServer();
    expect(await ns.route("constructor")).toBeUndefined();
    await ns.broker("__proto__", { clusterName: "__proto__" }).register(["__proto__"]);
    expect(await ns.holders("__proto__")).toEqual(["__proto__"]);
    expect(Object.keys((await ns.ask(RequestCode.GET_BROKER_CLUSTER_INFO)).clusterAddrTable)).toEqual(["__proto__"]);
  });

  test("are listed by cluster", async () => {
    const ns = await nameServer();
    await ns.broker("a", { clusterName: "A" }).register(["t", "u"]);
    await ns.broker("b", { clusterName: "B" }).register(["t", "v"]);
    expect(await ns.ask(RequestCode.GET_TOPICS_BY_CLUSTER, { cluster: "B" })).toEqual({ topicList: ["t", "v"] });
  });

  test("can be added one at a time, for a registered broker only", async () => {
    const ns = await nameServer();
    await ns.broker("a").registerAsJava(BUILT_IN);
    const add = (...names) => {
      const queueDatas = names.map((brokerName) => ({ brokerName, perm: 6, readQueueNums: 1, writeQueueNums: 1 }));
      return ns.call(RequestCode.REGISTER_TOPIC_IN_NAMESRV, { topic: "t" }, encodeBody({ queueDatas }));
    };
    await expect(add("a", "unknown")).rejects.toEqual(withCode("INVALID_ARGUMENT"));
    expect(await ns.holders("t")).toEqual([]);
    await add("a");
    expect(await ns.holders("t")).toEqual(["a"]);
  });

  test("stay read-only after a wipe, whatever is registered, until write permission is given back", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await a.register(["t", "u"]);
    await ns.broker("b").register(["t"]);
    expect((await ns.call(RequestCode.WIPE_WRITE_PERM_OF_BROKER, { brokerName: "a" })).fields.wipeTopicCount).toBe("2");
    await a.register(["t"], { sequence: 2 });
    expect(await ns.perms("t")).toEqual([4, 6]);
    await ns.call(RequestCode.ADD_WRITE_PERM_OF_BROKER, { brokerName: "a" });
    expect(await ns.perms("t")).toEqual([6, 6]);
  });
});

describe("registration", () => {
  test("a slave is told its master, and keeps the routes readable when the master goes", async () => {
    const ns = await nameServer();
    const master = ns.broker("a", { brokerAddr: "127.0.0.1:1" });
    const slave = ns.broker("a", { brokerAddr: "127.0.0.1:3", brokerId: 1 });
    await master.registerAsJava(["t"], { fields: { haServerAddr: "127.0.0.1:2" } });
    const { fields } = await slave.registerAsJava(["t"], { fields: { enableActingMaster: true } });
    expect(fields).toEqual({ masterAddr: "127.0.0.1:1", haServerAddr: "127.0.0.1:2" });
    await master.unregister();
    expect(await ns.perms("t")).toEqual([4]);
    const { brokerMemberGroup } = await ns.ask(RequestCode.GET_BROKER_MEMBER_GROUP, slave.identity);
    expect(brokerMemberGroup.brokerAddrs).toEqual({ 1: "127.0.0.1:3" });
  });

  test("one topic from an unknown broker is routed, and does not pass for its whole table", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    const body = encodeBody({ counter: 1, timestamp: 1 });
    const changed = async () => (await a.send({ code: 322, fields: a.identity, body })).fields.changed;
    expect(await changed()).toBe("true");
    await a.registerAsJava(["t"]);
    expect([await ns.holders("t"), await changed()]).toEqual([["a"], "true"]);
    await a.registerAsJava([...BUILT_IN, "t", "u"]);
    expect([await ns.holders("u"), await changed()]).toEqual([["a"], "false"]);
  });

  test("a broker name that another cluster uses is refused", async () => {
    const ns = await nameServer();
    await ns.broker("a").register(["t"]);
    const namesake = ns.broker("a", { clusterName: "other", brokerAddr: "127.0.0.1:2" });
    await expect(namesake.register([])).rejects.toThrow(/Choose another name/);
    expect(await ns.holders("t")).toEqual(["a"]);
  });

  test("a bad checksum, address or table changes nothing", async () => {
    const ns = await nameServer();
    const a = ns.broker("a");
    await a.register(["t"]);
    const table = { broker: a.identity, session: "s", sequence: 2, dataVersion: {}, topics: configsOf(["u"]) };
    const good = registerBrokerRequest(table);
    const bad = [
      { ...good, fields: { ...good.fields, bodyCrc32: 1 } },
      { ...good, fields: { ...good.fields, brokerAddr: 'a",b' } },
      { ...good, fields: { ...good.fields, bodyCrc32: 0 }, body: Buffer.from("{}") },
      registerBrokerRequest({ ...table, topics: [...table.topics, { topicName: "v", perm: 2 ** 40 }] }),
    ];
    for (const request of bad) await expect(a.send(request)).rejects.toHaveProperty("responseCode");
    expect([await ns.holders("t"), await ns.holders("u")]).toEqual([["a"], []]);
  });

  test("with accounts, any may ask for routes, and only an admin may change them", async () => {
    const [admin, user] = [true, false].map((is) => ({ accessKey: `${is}`, secretKey: "a-secret", admin: is }));
    const ns = await nameServer({ accounts: [admin, user] });
    await ns.broker("a", {}, { credentials: admin }).register(["t"]);
    const asUser = remotingClient({ credentials: user });
    for (const code of [100, 102, 103, 104, 205, 216, 217, 322, 327, 904, 24_100]) {
      await expect(asUser.call(ns.address, { code, fields: { topic: "t" } })).rejects.toEqual(
        withCode("ACCESS_DENIED"),
      );
    }
    expect((await asUser.request(ns.address, { code: 105, fields: { topic: "t" } })).code).toBe(0);
    await expect(ns.call(105, { topic: "t" })).rejects.toEqual(withCode("ACCESS_DENIED"));
  });
});

describe("a compressed registration", () => {
  const int32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const sized = (text) => [int32(text.length), Buffer.from(text)];
  const plain = Buffer.concat([
    ...[...sized('{"counter":3,"timestamp":1}'), int32(2)],
    ...[...sized("t 8 2 6 SINGLE_TAG"), ...sized('u 1 1 4 SINGLE_TAG {"a":"b c"}')],
    ...[...sized("[]"), int32(0)],
  ]);
  const fields = { ...identityOf("a"), brokerId: "0" };

  test.each([true, false])("is read, with the flag %s", async (compressed) => {
    const ns = await nameServer();
    await ns.broker("a").send({ code: 103, fields: { ...fields, compressed }, body: deflateSync(plain) });
    expect((await ns.route("t")).queueDatas).toMatchObject([{ readQueueNums: 8, writeQueueNums: 2, perm: 6 }]);
    expect(await ns.perms("u")).toEqual([4]);
  });

  test("is refused if it inflates past the limit", () => {
    const body = deflateSync(Buffer.concat([plain, Buffer.alloc(MAX_INFLATED_BYTES)]));
    expect(() => readRegistration({ fields, body }, 1)).toThrow(/does not inflate to/);
  });

  test("is read or is MALFORMED_DATA, however it is damaged", () => {
    let refused = 0;
    const property = fc.property(fc.nat(), fc.nat(255), fc.nat(20), fc.boolean(), (at, value, cut, inside) => {
      const damage = (bytes) =>
        Buffer.from(bytes.subarray(0, bytes.length - cut).with(at % (bytes.length - cut), value));
      const body = inside ? deflateSync(damage(plain)) : damage(deflateSync(plain));
      try {
        readRegistration({ fields, body }, 1);
      } catch (error) {
        expect(error).toEqual(withCode("MALFORMED_DATA"));
        refused++;
      }
    });
    fc.assert(property, { seed: 3, numRuns: 1500 });
    expect(refused).toBeGreaterThan(500);
  });
});
