import fc from "fast-check";
import { expect, test } from "vitest";
import { ExtensionCode } from "../../src/remoting/extensions.js";
import { Answer, Code, Peer, recordingLogger, runBroker, runCluster, runNameServer } from "./support.js";

const ADMIN = { accessKey: "ops", secretKey: "ops-secret", admin: true };
const APP = { accessKey: "app", secretKey: "app-secret" };
const accounts = [APP, ADMIN];

const ADMIN_CODES = [
  ...[17, 18, 26, 200, 207, 215, 222, 225, 307, 316, 5002, 5003],
  ...["CREATE_TOPIC", "UPDATE_TOPIC", "DELETE_TOPICS", "PURGE_TOPIC", "ERASE_DELETED", "CLEAN_UNUSED_TOPICS"].map(
    (name) => ExtensionCode[name],
  ),
];

test("with accounts, traffic needs a signature and administration needs an admin's", async () => {
  const nameServer = await runNameServer({ accounts });
  const broker = await runBroker({ namesrv: nameServer.address, accounts });
  const [admin, app] = [new Peer(broker, { credentials: ADMIN }), new Peer(broker, { credentials: APP })];
  await admin.createTopic("orders");
  expect(await new Peer(nameServer, { credentials: APP }).brokersOf("orders")).toEqual(["broker-a"]);

  for (const credentials of [undefined, { ...APP, secretKey: "mistyped" }]) {
    expect((await new Peer(broker, { credentials }).send("orders", "unsigned")).code).toBe(Answer.NO_PERMISSION);
  }
  await app.heartbeat("one", { orders: "*" });
  await app.send("orders", "signed");
  for (const code of ADMIN_CODES) {
    const response = await app.ask(code, { topic: "orders" }, { topic: "orders", topics: ["orders"] });
    expect(response.remark, `request ${code}`).toMatch(/needs an admin/);
  }
  expect((await app.pull("orders", 0)).bodies).toEqual(["signed"]);

  await admin.deleteTopic("orders");
  expect(broker.store.history({ topic: "orders" })[0].caller).toMatch(/^ops@127\.0\.0\.1:/);
});

test("a broker that its name server refuses says why", async () => {
  const logger = recordingLogger();
  await runBroker({ namesrv: (await runNameServer({ accounts })).address, namesrvCredentials: APP, logger });
  expect(logger.lines).toContainEqual(
    expect.objectContaining({ level: "warn", problem: expect.stringMatching(/admin/) }),
  );
});

test("the broker does not listen beyond loopback without accounts", async () => {
  await expect(runBroker({ host: "0.0.0.0" })).rejects.toMatchObject({ code: "INVALID_CONFIG" });
});

test("whatever the fields and body of a request, it gets an answer and no handler fails by surprise", async () => {
  const logger = recordingLogger();
  const { broker, peer } = await runCluster({ logger, flush: "async" });
  await peer.createTopic("bystander");
  await peer.send("bystander", "kept");

  const word = fc.constantFrom(
    "orders",
    "billing",
    "%RETRY%billing",
    "%RETRY%",
    "__proto__",
    "SCHEDULE_TOPIC_XXXX",
    "a b",
    "",
  );
  const number = fc.constantFrom(
    "0",
    "0",
    "0",
    "1",
    "4",
    "-1",
    "2147483648",
    "9223372036854775807",
    "-9223372036854775808",
  );
  const withKeys = (keys, value) => Object.fromEntries(keys.split(" ").map((key) => [key, value]));
  const fields = fc.record({
    ...withKeys("topic group consumerGroup groupName key clientId producerGroup subscription b c", word),
    ...withKeys("queueId queueOffset offset commitOffset timestamp sysFlag maxMsgNums maxMsgBytes maxNum", number),
    ...withKeys(
      "delayLevel readQueueNums writeQueueNums beginTimestamp endTimestamp bornTimestamp d e f g h j l",
      number,
    ),
    i: fc.constantFrom(
      "",
      "DELAY\x01-5",
      "DELAY\x011e99",
      "DELAY\x01x",
      "\x02\x01",
      "RETRY_TOPIC\x01..",
      "REAL_QID\x01z",
    ),
  });
  const memberNames = (
    "topic topics topicList topicName topicConfigList groupName groupConfigList groupNameList clientID clientId mqSet " +
    "consumerGroup consumerDataSet subscriptionData subscriptionDataSet subString queues protected retentionMs ticket waitMs"
  ).split(" ");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      word,
      fc.constantFrom(null, true, -1, 1.5, 2),
      fc.array(tie("object"), { maxLength: 2 }),
    ),
    object: fc.dictionary(fc.constantFrom(...memberNames), tie("value"), { maxKeys: 12 }),
  }));
  const body = fc.dictionary(fc.constantFrom(...memberNames), value, { minKeys: 10, maxKeys: 20 });

  const sender = new Peer(broker, { format: "json" });
  const codes = [...Object.values(Code), ...Object.values(ExtensionCode)];
  for (const [header, members] of fc.sample(fc.tuple(fields, body), { seed: 11, numRuns: 100 })) {
    await peer.createTopic("orders");
    for (const code of codes) await sender.ask(code, header, members);
  }
  expect(logger.lines.filter(({ level }) => level === "error")).toEqual([]);
  expect((await peer.pull("bystander", 0, { consumerGroup: "TOOLS_CONSUMER" })).bodies).toEqual(["kept"]);
});
