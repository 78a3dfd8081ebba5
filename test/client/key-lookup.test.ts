import { deflateSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/client/connect.js";
import { startNameServer } from "../../src/namesrv/start-name-server.js";
import { registerBrokerRequest } from "../../src/remoting/registration.js";
import { SimulatedClock } from "../../src/testing/simulated-clock.js";
import { configsOf, identityOf } from "../namesrv/support.js";
import { closedAfterTest, remotingClient, serve, withCode } from "../remoting/support.js";
import { bodiesOf, numbered, startCluster } from "./support.js";

describe("a broker that gives 64 messages at most, and can only be asked by time", () => {
  /** Stores each batch at a time of its own, and serves them as a Java broker would. */
  async function startWith(batches) {
    const clock = new SimulatedClock();
    const { address, store } = (await startCluster({ brokers: { a: { clock, namesrv: [] } } })).brokers.a;
    await store.createTopic("t", { queues: 1 });
    for (const bodies of batches) {
      await store.appendBatch(bodies.map((body) => ({ topic: "t", body, keys: "k" })));
      await clock.advance(2000);
    }
    const behind = remotingClient();
    const query = async ({ fields: { topic, key, maxNum, beginTimestamp, endTimestamp } }) => {
      const fields = { topic, key, maxNum: Math.min(maxNum, 64), beginTimestamp, endTimestamp };
      const { code, body } = await behind.request(address, { code: 12, fields });
      return { code, body };
    };
    const nameServer = closedAfterTest(await startNameServer({ port: 0 }));
    const broker = identityOf("java", { brokerAddr: (await serve({ handlers: { 12: query } })).address });
    const table = { session: "s", sequence: 1, dataVersion: {}, topics: configsOf(["t"]) };
    await remotingClient().call(nameServer.address, registerBrokerRequest({ broker, ...table }));
    const client = closedAfterTest(await connect({ namesrv: nameServer.address, timeoutMs: 60_000 }));
    return async (max) => bodiesOf(await client.queryByKey({ topic: "t", key: "k", max }));
  }

  test("is asked again for the older ones", async () => {
    const batches = ["a", "b", "c", "d"].map((prefix) => numbered(50, prefix));
    const find = await startWith(batches);
    expect(await find(5000)).toEqual(batches.flat());
    expect(await find(120)).toEqual(batches.flat().slice(-120));
  });

  test("makes the lookup fail where one moment has more than that", async () => {
    const find = await startWith([numbered(100)]);
    await expect(find(65)).rejects.toMatchObject({ code: "UNSUPPORTED", message: expect.stringMatching(/max of 64/) });
    expect(await find(64)).toEqual(numbered(100).slice(-64));
  });
});

test("a lookup whose messages decompress to more than 260 MiB is refused", async () => {
  const { client, brokers } = await startCluster();
  await client.createTopic("t", { queues: 1 });
  const fields = { a: "g", b: "t", c: "t", d: 1, e: 0, f: 1, g: 0, h: 0, i: "KEYS\x01k\x02" };
  const body = deflateSync(Buffer.alloc(60 * 2 ** 20), { level: 1 });
  const producer = remotingClient();
  for (let count = 0; count < 5; count++) await producer.call(brokers.a.address, { code: 310, fields, body });
  const counted = (max) => client.queryByKey({ topic: "t", key: "k", max }).then(({ length }) => length);
  await expect(counted(5)).rejects.toEqual(withCode("MESSAGE_TOO_LARGE"));
  expect(await counted(1)).toBe(1);
});

test("a broker copies no more messages for a lookup than its reply holds", async () => {
  const { address, store } = (await startCluster()).brokers.a;
  await store.createTopic("t", { queues: 1 });
  for (let count = 0; count < 12; count++) await store.append({ topic: "t", body: Buffer.alloc(4_000_000), keys: "k" });
  const from = vi.spyOn(Buffer, "from");
  onTestFinished(() => from.mockRestore());
  const { body } = await remotingClient().call(address, { code: 12, fields: { topic: "t", key: "k", maxNum: 64 } });
  expect(Math.floor(body.length / 4_000_000)).toBe(3);
  expect(from.mock.results.filter(({ value }) => value.length >= 4_000_000 && value.length < 4_001_000)).toHaveLength(
    3,
  );
});
