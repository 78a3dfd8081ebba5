import { expect, test } from "vitest";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { fill, numbered, withCode } from "../support/stores.js";

const DAY_MS = 86_400_000;
const IDLE_MS = 3000;
/** A use is noticed within a second, and so is the end. */
const SURE_MS = IDLE_MS + 2000;
const QUEUE = { topic: "t", queueId: 0 };

async function idling(options) {
  const machine = await simulatedStore(["other"], { delayLevelsMs: [8000], ...options });
  await machine.store.createTopic("t", { queues: 1, idleMs: IDLE_MS });
  return machine;
}

const exists = ({ store }) => store.listTopics().some(({ name }) => name === "t");

async function expectToGoAfter(machine, leastMs, mostMs = leastMs + 2000) {
  await machine.wait(leastMs - 100);
  expect(exists(machine), "too early").toBe(true);
  await machine.wait(mostMs - leastMs + 100);
  expect(exists(machine), "too late").toBe(false);
}

test("an unused topic is deleted, listings and its own retention are no use, and its successor stays", async () => {
  const machine = await idling();
  const { store, wait } = machine;
  await store.updateTopic("t", { retentionMs: DAY_MS });
  await fill(store, "t", ["a"]);
  await wait(2000);
  expect(store.topicInfo("t").idleMs).toBe(IDLE_MS);
  await expectToGoAfter(machine, 1000, 2000);
  expect(store.history()).toMatchObject([{ topic: "t", action: "delete", caller: "idleMs", messages: 1 }]);
  expect(await store.createTopic("t")).toMatchObject({ idleMs: undefined });
  await wait(SURE_MS);
  expect(store.listTopics()).toHaveLength(2);
});

test.each([
  ["an append", (store) => store.append({ topic: "t", body: "" })],
  ["a read", (store) => store.read({ ...QUEUE, offset: 1 })],
  ["a lookup by key", (store) => store.queryByKey({ topic: "t", key: "none" })],
  ["a lookup by id", (store, { msgId }) => store.queryById(msgId)],
  ["a commit", (store) => store.commitOffset({ ...QUEUE, group: "g", offset: 1 })],
  ["a restore", (store) => store.deleteTopic("t", { graceMs: DAY_MS }).then(() => store.restoreTopic("t"))],
])("%s begins the time anew", async (_, use) => {
  const machine = await idling();
  const [sent] = await fill(machine.store, "t", ["a"]);
  await machine.wait(3500);
  await use(machine.store, sent);
  await expectToGoAfter(machine, IDLE_MS);
});

test.each([
  [
    "protection",
    (store) => store.updateTopic("t", { protected: true }),
    (store) => store.updateTopic("t", { protected: false }),
  ],
  [
    "a lifted limit",
    (store) => store.updateTopic("t", { idleMs: null }),
    (store) => store.updateTopic("t", { idleMs: IDLE_MS }),
  ],
  ["a grace time", (store) => store.deleteTopic("t", { graceMs: DAY_MS }), (store) => store.restoreTopic("t")],
  [
    "a consumer that is busy with a message",
    async (store) => {
      await fill(store, "t", ["a"]);
      const loop = store.consume({ topic: "t", group: "g" });
      return loop.next().then(() => ({ loop }));
    },
    (_, { loop }) => loop.return(),
  ],
])("there is no idle time under %s", async (_, begin, end) => {
  const machine = await idling();
  const begun = await begin(machine.store);
  await machine.wait(SURE_MS + 500);
  await end(machine.store, begun);
  await expectToGoAfter(machine, IDLE_MS);
});

test("a delayed message keeps its topic until it is delivered, also across a kill, unless it is purged", async () => {
  const first = await idling();
  await fill(first.store, "t", ["late"], { delayLevel: 1 });
  const [kept, purged] = [await first.afterKill(), await first.afterKill()];
  await expectToGoAfter(kept, 8000 + IDLE_MS);
  expect(kept.store.history()).toMatchObject([{ messages: 1 }]);
  await purged.store.purgeTopic("t");
  await expectToGoAfter(purged, IDLE_MS);
});

test("a jump of the clock and a stop are no idle time, which adds up over clean stops and not over a crash", async () => {
  let machine = await idling();
  const restart = async (options) => {
    await machine.store.close();
    machine.stepClock(9 * DAY_MS);
    machine = await machine.afterKill(options);
  };
  await machine.wait(1000);
  machine.stepClock(9 * DAY_MS);
  await machine.wait(2000);
  await restart();
  // The journal now has idle time, which this read outdates.
  machine.store.read(QUEUE);
  await expectToGoAfter(await machine.afterKill(), IDLE_MS);
  await restart();
  await expectToGoAfter(machine, IDLE_MS);

  machine = await idling();
  await machine.wait(3000);
  await restart({ background: false });
  await restart({ background: true });
  await expectToGoAfter(machine, 1000, 1000);
});

test("the time for which the process is frozen is no idle time", async () => {
  const machine = await idling();
  await machine.wait(2000);
  const { clock } = machine;
  const runningMs = clock.monotonicMs.bind(clock);
  clock.monotonicMs = () => runningMs() + DAY_MS;
  machine.stepClock(DAY_MS);
  await expectToGoAfter(machine, 2000);
});

test("a change that is ahead in the line saves the topic", async () => {
  const machine = await idling({ background: false });
  const { idle, catalog } = EmbeddedStore.roomsOf(machine.store);
  await idle.run();
  await machine.wait(SURE_MS);
  void catalog.line.run(() => machine.clock.nextTurn());
  await Promise.all([machine.store.updateTopic("t", { idleMs: DAY_MS }), idle.run()]);
  expect(exists(machine)).toBe(true);
});

test("creating a topic that exists never gives it a limit, and the limit survives the packed journal", async () => {
  const machine = await idling();
  const { store } = machine;
  await expect(store.createTopic("other", { idleMs: 1 })).rejects.toMatchObject(withCode("TOPIC_EXISTS"));
  await machine.wait(3000);
  const { catalog } = EmbeddedStore.roomsOf(store);
  expect(catalog.hasLatestFormat).toBe(true);
  await catalog.line.run(() =>
    catalog.commit(numbered("n", 10_001).map((topic) => ({ kind: "settings", topic, protected: true }))),
  );
  await store.close();
  await expectToGoAfter(await machine.afterKill(), 1000, 1000);
});

test("an unused topic goes on a full disk too", async () => {
  const machine = await idling({ reserveBytes: 65_536 });
  machine.disk.capacityBytes = machine.disk.usedBytes;
  await expectToGoAfter(machine, IDLE_MS);
});
