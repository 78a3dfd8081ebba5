import { expect, test } from "vitest";
import { popRetryParent } from "../../src/removal/pop-retry-topics.js";
import { Answer, Code, PATIENTLY, Peer, recordingLogger, runBroker, runCluster } from "./support.js";

const userTopics = (store) => store.listTopics().flatMap(({ name, system }) => (system ? [] : name));
const createGroup = (peer, groupName) => peer.must(Code.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, {}, { groupName });

test("once the reply is there, the topic, its route and its messages are gone, and the caller is on record", async () => {
  const logger = recordingLogger();
  const { peer, routes, store } = await runCluster({ logger });
  await peer.send("orders", "paid", { KEYS: "o-1" });
  const [message] = (await peer.pull("orders", 0)).messages;
  await peer.deleteTopic("orders");

  expect(await routes.brokersOf("orders")).toEqual([]);
  expect((await peer.pull("orders", 0)).code).toBe(Answer.TOPIC_NOT_EXIST);
  expect((await peer.ask(Code.QUERY_MESSAGE, { topic: "orders", key: "o-1" })).code).toBe(Answer.QUERY_NOT_FOUND);
  expect((await peer.ask(Code.VIEW_MESSAGE_BY_ID, { offset: message.physicalOffset })).remark).toMatch(/was deleted/);
  const caller = expect.stringMatching(/^127\.0\.0\.1:\d+$/);
  expect(store.history({ topic: "orders" })).toMatchObject([{ action: "delete", caller, messages: 1 }]);
  expect(logger.lines).toContainEqual(expect.objectContaining({ message: "Asked to delete topics", caller }));
});

test("deleting what does not exist succeeds, and what must stay is refused", async () => {
  const { peer, store } = await runCluster();
  const codeFor = async (topic) => (await peer.ask(Code.DELETE_TOPIC_IN_BROKER, { topic })).code;
  await store.updateTopic("orders", { protected: true });
  const before = store.listTopics();

  expect(await codeFor("nothing")).toBe(0);
  for (const topic of ["", "../orders", "SCHEDULE_TOPIC_XXXX", "TBW102", "DefaultCluster", "broker-a", "rmq_sys_x"]) {
    expect(await codeFor(topic), topic).toBe(Answer.INVALID_PARAMETER);
  }
  expect(await codeFor("orders")).toBe(Answer.NO_PERMISSION);
  await peer.must(Code.CLEAN_UNUSED_TOPIC);
  expect(store.listTopics()).toEqual(before);
});

test("a list of topics is deleted as one", async () => {
  const { peer, store } = await runCluster();
  await peer.createTopic("refunds");
  await peer.ask(Code.DELETE_TOPIC_IN_BROKER_LIST, {}, { topicList: ["orders", "TBW102"] });
  expect(userTopics(store)).toEqual(["orders", "refunds"]);
  await peer.must(Code.DELETE_TOPIC_IN_BROKER_LIST, {}, { topicList: ["orders", "refunds"] });
  expect(userTopics(store)).toEqual([]);
});

test.each([
  ["over the wire", ({ peer }) => peer.deleteTopic("orders")],
  ["by the embedding program", ({ store }) => store.deleteTopic("orders")],
])("a deletion %s ends held pulls and removes the route", async (_, remove) => {
  const cluster = await runCluster();
  const held = cluster.peer.pull("orders", 0, { holdMs: 59_000 });
  await cluster.peer.caughtUp();
  await remove(cluster);
  await expect.poll(() => Promise.race([held, {}]), PATIENTLY).toMatchObject({ code: Answer.TOPIC_NOT_EXIST });
  await expect.poll(() => cluster.routes.brokersOf("orders"), PATIENTLY).toEqual([]);
});

test("no producer or consumer brings a deleted topic back, even after a restart, until it is created", async () => {
  const first = await runCluster();
  const [, racing] = await Promise.all([first.peer.deleteTopic("orders"), first.peer.send("orders", "racing")]);
  expect(racing.code).toBe(Answer.TOPIC_NOT_EXIST);
  await first.broker.close();

  const broker = await runBroker({ dir: first.store.dir });
  const peer = new Peer(broker);
  await peer.heartbeat("one", { orders: "*" });
  await peer.pull("orders", 0);
  await peer.commit("orders", 0);
  expect(await peer.send("orders", "late")).toMatchObject({
    code: 17,
    remark: expect.stringMatching(/was deleted at/),
  });
  expect(broker.store.topicInfo("orders")).toBeUndefined();

  await peer.createTopic("orders");
  expect((await peer.send("orders", "new")).fields.queueOffset).toBe("0");
});

test("when the block on auto-creation is over, a producer gets a new, empty topic", async () => {
  const { peer } = await runCluster({ autoCreateBlockMs: 30 });
  await peer.send("orders", "old");
  await peer.deleteTopic("orders");
  await expect.poll(async () => (await peer.send("orders", "new")).code, PATIENTLY).toBe(0);
  expect((await peer.pull("orders", 0)).bodies).toEqual(["new"]);
});

test.each([
  ["over the wire", ({ peer }) => peer.deleteTopic("A")],
  ["by the embedding program", ({ store }) => store.deleteTopic("A")],
])("a deletion %s takes the topic's pop-retry topics, and no look-alike", async (_, remove) => {
  const cluster = await runCluster();
  const { peer, store } = cluster;
  const longGroup = "g".repeat(200);
  const own = ["A", "%RETRY%g_A", "%RETRY%g+A", `%RETRY%${longGroup}_A`];
  const others = ["X_A", "AA", "%RETRY%g", "%RETRY%g_X_A", "%RETRY%g+X_A", "%RETRY%h_A", "%DLQ%g_A", "orders"];
  for (const group of ["g", longGroup, "h", "h_A"]) await createGroup(peer, group);
  for (const topic of [...own, ...others]) await peer.createTopic(topic);

  await remove(cluster);
  await expect.poll(() => userTopics(store).sort(), PATIENTLY).toEqual(others.sort());
});

test("a retry topic's name that can be read in two ways belongs to neither", () => {
  const known = { isGroup: (name) => ["g", "g_X"].includes(name), isTopic: (name) => ["A", "X_A"].includes(name) };
  expect(popRetryParent("%RETRY%g_X_A", known)).toBeUndefined();
});

test("each of 500 rounds of delete, create, send and pull sees its own message alone", async () => {
  const { peer } = await runCluster();
  for (let round = 0; round < 500; round++) {
    await peer.deleteTopic("orders");
    await peer.createTopic("orders");
    await peer.send("orders", `round ${round}`);
    expect((await peer.pull("orders", 0)).bodies).toEqual([`round ${round}`]);
  }
});

test("deleting a topic again and again under traffic answers every request and costs its neighbour nothing", async () => {
  const logger = recordingLogger();
  const { peer, broker } = await runCluster({ logger });
  const traffic = new Peer(broker);
  let running = true;
  let sent = 0;
  const repeat = async (step) => {
    while (running) await step();
  };
  const loops = Promise.all([
    repeat(async () => expect((await traffic.send("orders", `${sent}`)).fields.queueOffset).toBe(`${sent++}`)),
    repeat(async () => expect([0, 17]).toContain((await traffic.send("churn", "x")).code)),
    repeat(async () => expect([0, 17, 19]).toContain((await traffic.pull("churn", 0, { holdMs: 5 })).code)),
  ]);
  for (let round = 0; round < 200; round++) await peer.createTopic("churn", 2).then(() => peer.deleteTopic("churn"));
  running = false;
  await loops;

  const read = [];
  while (read.length < sent) read.push(...(await peer.pull("orders", read.length)).bodies);
  expect(read).toEqual(Array.from({ length: sent }, (_, index) => `${index}`));
  expect(logger.lines.filter(({ level }) => level === "error")).toEqual([]);
});
