// What clients other than Java's usual one send. test/interop has the same from the clients themselves.
import { expect, test } from "vitest";
import { openStore } from "../../src/store/open-store.js";
import {
  Answer,
  batchBody,
  closedAfterTest,
  Code,
  Peer,
  recordingLogger,
  runBroker,
  runCluster,
  scratchDir,
  SMALL_FILES,
} from "./support.js";

const GROUP = { consumerGroup: "billing" };

test.each([
  [{ consumeType: 1, messageModel: 1, consumeFromWhere: 0 }, "CONSUME_PASSIVELY CLUSTERING CONSUME_FROM_LAST_OFFSET"],
  [{ consumeType: 0, messageModel: 0, consumeFromWhere: 4 }, "CONSUME_ACTIVELY BROADCASTING CONSUME_FROM_FIRST_OFFSET"],
  [
    { consumeType: "NEW", consumeFromWhere: "CONSUME_FROM_TIMESTAMP" },
    "CONSUME_PASSIVELY CLUSTERING CONSUME_FROM_TIMESTAMP",
  ],
])("a heartbeat with %j is read as fastjson reads it", async (consumer, expected) => {
  const { peer } = await runCluster();
  await peer.heartbeat(7, { orders: { subString: "*", subVersion: "12", classFilterMode: "false" } }, consumer);
  const seen = await peer.json(Code.GET_CONSUMER_CONNECTION_LIST, GROUP);
  expect(`${seen.consumeType} ${seen.messageModel} ${seen.consumeFromWhere}`).toBe(expected);
  expect(seen).toMatchObject({ connectionSet: [{ clientId: "7" }], subscriptionTable: { orders: { subVersion: 12 } } });
});

test.each(["false", 0])("a group whose consumeEnable is %j is paused", async (consumeEnable) => {
  const { peer } = await runCluster();
  await peer.must(Code.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, {}, { groupName: "billing", consumeEnable });
  expect((await peer.pull("orders", 0)).code).toBe(Answer.NO_PERMISSION);
});

test("a topic in a list may give its filter type and order as numbers", async () => {
  const { peer } = await runCluster();
  const config = { topicName: "t", readQueueNums: "1", writeQueueNums: 1, topicFilterType: 1, order: 1 };
  await peer.must(Code.UPDATE_AND_CREATE_TOPIC_LIST, {}, { topicConfigList: [config] });
  const stored = await peer.json(Code.GET_TOPIC_CONFIG, { topic: "t" });
  expect(stored).toMatchObject({ topicFilterType: "MULTI_TAG", order: true });
});

test("a short heartbeat is asked for its subscriptions, and takes none away", async () => {
  const { peer } = await runCluster();
  const consumerDataSet = [{ groupName: "billing", subscriptionDataSet: [] }];
  const beat = () => peer.must(Code.HEART_BEAT, {}, { clientID: "one", withoutSub: true, consumerDataSet });
  expect((await beat()).fields.IS_SUB_CHANGE).toBe("true");
  expect((await peer.json(Code.GET_CONSUMER_LIST_BY_GROUP, GROUP)).consumerIdList).toEqual(["one"]);
  await peer.heartbeat("one", { orders: "*" });
  await beat();
  expect((await peer.pull("orders", 0, { sysFlag: 0 })).code).toBe(Answer.PULL_NOT_FOUND);
});

test("a heartbeat for a group that may not be created is logged", async () => {
  const logger = recordingLogger();
  const { peer } = await runCluster({ autoCreateGroups: false, logger });
  await peer.heartbeat("one", { orders: "*" });
  const warnings = logger.lines.filter(({ level }) => level === "warn");
  expect(warnings).toMatchObject([{ reason: expect.stringContaining('"billing"') }]);
});

test("a message in a batch keeps its own keys and properties, and gets none of the batch's keys", async () => {
  const { peer, store } = await runCluster();
  const items = [{ body: "a", properties: { KEYS: "ann", TAGS: "own", CLUSTER: "old" } }, { body: "b" }];
  const header = { b: "orders", e: 0, m: true, i: "KEYS\x01ann bob\x02TAGS\x01shared\x02" };
  await peer.must(Code.SEND_BATCH_MESSAGE, header, batchBody(items));
  expect((await peer.pull("orders", 0)).messages).toMatchObject([
    { keys: ["ann"], tag: "own", properties: { CLUSTER: "DefaultCluster" } },
    { keys: [], tag: "shared", properties: { CLUSTER: "DefaultCluster" } },
  ]);
  expect(store.queryByKey({ topic: "orders", key: "bob" })).toEqual([]);
});

test("a group that was deleted without its offsets stays deleted until an admin creates it", async () => {
  const dir = scratchDir();
  const store = closedAfterTest(await openStore({ dir, ...SMALL_FILES }));
  await store.createTopic("orders", { queues: 1 });
  await store.append({ topic: "orders", body: "one" });
  for (const group of ["billing", "embedded"])
    await store.commitOffset({ topic: "orders", queueId: 0, group, offset: 1 });
  const first = await runBroker({ store, autoCreateGroups: false });
  const before = new Peer(first);
  const held = before.pull("orders", 1, { holdMs: 20_000 });
  await before.must(Code.DELETE_SUBSCRIPTIONGROUP, { groupName: "billing", cleanOffset: false });
  await before.send("orders", "two");
  expect((await held).code).toBe(Answer.SUBSCRIPTION_GROUP_NOT_EXIST);
  await first.close();
  await store.close();

  const peer = new Peer(await runBroker({ dir, autoCreateGroups: false }));
  await peer.heartbeat("one", { orders: "*" });
  const refused = [
    await peer.pull("orders", 0),
    await peer.commit("orders", 0),
    await peer.ask(Code.GET_SUBSCRIPTIONGROUP_CONFIG, { group: "billing" }),
  ];
  expect(refused.map(({ code }) => code)).toEqual([26, 26, 26]);
  expect((await peer.pull("orders", 0, { consumerGroup: "embedded" })).code).toBe(0);

  await peer.must(Code.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, {}, { groupName: "billing" });
  expect((await peer.must(Code.QUERY_CONSUMER_OFFSET, { ...GROUP, topic: "orders", queueId: 0 })).fields.offset).toBe(
    "1",
  );
  expect((await peer.pull("orders", 1)).bodies).toEqual(["two"]);
});
