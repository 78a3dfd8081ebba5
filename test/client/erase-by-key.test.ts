import { expect, test, vi } from "vitest";
import { callPatiently } from "../../src/client/admin/long-requests.js";
import { SimulatedClock } from "../../src/entries/testing.js";
import { RemotingClient } from "../../src/remoting/client.js";
import { ExtensionCode } from "../../src/remoting/extensions.js";
import { JettisonError } from "../../src/index.js";
import { filesContaining } from "../support/stores.js";
import { startCluster } from "./support.js";

const ADA = { topic: "t", key: "ada@example.org" };
const hers = { topic: "t", body: "hers", keys: ADA.key };

test("a key is erased on every broker, also on one that has only a retry", async () => {
  const { client, brokers } = await startCluster({ brokers: { a: {}, b: {} } });
  await client.createTopic("t", { brokerName: "a" });
  await client.append(hers);
  await brokers.b.store.createTopic("%DLQ%g");
  await brokers.b.store.append({ ...hers, topic: "%DLQ%g", properties: { RETRY_TOPIC: "t" } });
  await brokers.b.store.append({ topic: "%DLQ%g", body: "his", properties: { RETRY_TOPIC: "t" } });
  const result = await client.eraseByKey(ADA);
  expect(result).toMatchObject({ messages: 1, copies: 1, complete: true });
  await result.reclaimed;
  expect(brokers.b.store.topicInfo("%DLQ%g").messages).toBe(1);
  const texts = Object.values(brokers).flatMap(({ store }) => filesContaining(`${store.dir}/commitlog`, ADA.key));
  expect(texts).toEqual([]);
});

test("a broker that cannot be reached makes the erasure fail in part, and a second call finishes it", async () => {
  const { client, brokers } = await startCluster({ brokers: { a: {}, b: {} } });
  await client.createTopic("t");
  for (const brokerName of ["a", "b"]) await client.append({ ...hers, brokerName });
  const { request } = RemotingClient.prototype;
  const cutOff = vi.spyOn(RemotingClient.prototype, "request").mockImplementation(function (address, ...rest) {
    if (address !== brokers.b.address) return request.call(this, address, ...rest);
    return Promise.reject(new JettisonError("CONNECTION_FAILED", "No answer."));
  });
  const error = await client.eraseByKey(ADA).catch((thrown) => thrown);
  cutOff.mockRestore();
  expect(error).toMatchObject({ code: "PARTIAL_FAILURE", result: { complete: false, messages: 1 } });
  expect(error.message).toContain("broker b");
  expect(await client.eraseByKey(ADA)).toMatchObject({ complete: true, messages: 1 });
});

test("a long search is waited for as long as its broker answers other requests", async () => {
  const clock = new SimulatedClock();
  const probes = [];
  const remoting = {
    call: () => new Promise(() => {}),
    request: async (_, { code }) => {
      if (probes.push(code) === 20) throw new JettisonError("TIMEOUT", "No answer.");
    },
  };
  const outcome = callPatiently({ remoting, clock }, "127.0.0.1:1", { code: 1 }, 1000).catch(({ code }) => code);
  for (let step = 0; step < 20; step++) await clock.advance(15_000);
  expect([await outcome, probes]).toEqual(["TIMEOUT", new Array(20).fill(ExtensionCode.ABOUT)]);
});
