import { expect, test } from "vitest";
import { connect, startBroker, startNameServer } from "../../src/index.js";
import { extensionRequest } from "../../src/remoting/index.js";
import { scratchDirectory } from "../os/mappers.js";
import { remotingClient, withCode } from "../remoting/support.js";
import { startCluster } from "./support.js";

test("a client and the servers refuse an unknown option, and do not show its value", async () => {
  const { client } = await startCluster();
  const calls = [
    () => connect({ namesrv: client.namesrv, secretKey: "hunter22" }),
    () => startNameServer({ port: 0, secretKey: "hunter22" }),
    () => startNameServer({ port: 0, limits: { secretKey: "hunter22" } }),
    () => startBroker({ dir: scratchDirectory(), port: 0, secretKey: "hunter22" }),
    ...["listTopics", "listGroups", "listUnusedTopics", "stats"].map(
      (verb) => () => client[verb]({ secretKey: "hunter22" }),
    ),
  ];
  for (const call of calls) {
    const message = expect.stringMatching(/^"(limits\.)?secretKey" is not an option(?!.*hunter22)/);
    await expect(call()).rejects.toMatchObject({ code: "INVALID_ARGUMENT", message });
  }
});

test("a client that is disposed of finishes its appends, and closes", async () => {
  const { client, brokers } = await startCluster();
  await client.createTopic("t");
  void client.append({ topic: "t", body: "last" });
  await client[Symbol.asyncDispose]();
  expect(brokers.a.store.topicInfo("t").messages).toBe(1);
  await expect(client.listTopics()).rejects.toEqual(withCode("CLIENT_CLOSED"));
});

test("a broker refuses the unknown options that the first release's client passes on", async () => {
  const { client, brokers } = await startCluster();
  await client.createTopic("t");
  await client.append({ topic: "t", body: "kept" });
  for (const [name, body] of [
    ["PURGE_TOPIC", { topic: "t", erase: true, key: "u1" }],
    ["DELETE_TOPICS", { topics: ["t"], dryRun: true }],
    ["DELETE_TOPICS", { topics: ["t"], erased: true, checkOnly: true }],
    ["CLEAN_UNUSED_TOPICS", { dryRun: true }],
    ["CREATE_TOPIC", { topic: "u", protect: true }],
    ["UPDATE_TOPIC", { topic: "t", retention: 5 }],
  ]) {
    const call = remotingClient().call(brokers.a.address, extensionRequest(name, body));
    await expect(call, name).rejects.toEqual(withCode("INVALID_ARGUMENT"));
  }
  expect((await client.topicInfo("t")).messages).toBe(1);
});
