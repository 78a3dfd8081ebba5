import { describe, expect, test } from "vitest";
import { DERIVED_FILES, DIR, Machine } from "./harness/machine.js";
import { EmbeddedStore } from "./harness/product.js";
import { append, commit, create, POPULATED, remove, repeat } from "./harness/scenarios.js";

const hundred = { do: "batch", messages: repeat(100, () => ({ topic: "A" })) };
const offsets = ({ store }) => store.read({ topic: "A", queueId: 0, max: 1000 }).messages.map((m) => m.queueOffset);

describe.each(["kill", "power cut"])("after a %s", (crash) => {
  test("a deleted topic has no queue, and its successor has only its own messages", async () => {
    const machine = await Machine.prepared({}, {}, [create("A"), hundred, remove("A")]);
    const gone = await machine.after(crash).recover();
    expect(gone.store.topicInfo("A")).toBeUndefined();
    expect(gone.disk.stat(`${DIR}/consumequeue/A`)).toBeUndefined();

    await machine.run([create("A"), ...repeat(5, () => append("A"))]);
    for (const removed of [[], DERIVED_FILES]) {
      const next = await machine.after(crash).remove(removed);
      expect(offsets(await next.recover())).toEqual([0, 1, 2, 3, 4]);
    }
  });

  test.each([
    ["closed", true],
    ["log-synced", true],
    ["committed", false],
    ["persisted", false],
    ["done", false],
    ["reclaimed", false],
    ["erase-journaled", false],
    ["erased", false],
  ])("at the step %s, the topic is whole (%s) or gone with all its files and bytes", async (step, isWhole) => {
    const machine = await Machine.prepared({}, {}, POPULATED);
    machine.crashAtStep(step);
    await machine.run([remove("A", { erase: true }), { do: "reclaimed" }]);
    expect(machine.disk.crashed).toBe(true);
    for (let draw = 0; draw < 5; draw++) {
      const { store } = await machine.after(crash).recover({ settle: true });
      expect(store.topicInfo("A")?.messages).toBe(isWhole ? 7 : undefined);
      expect(store.history({ topic: "A" }).map(({ state }) => state)).toEqual(isWhole ? [] : ["erased"]);
    }
  });

  test("a checkpoint between the commit and cleanUnusedTopic keeps no queue of the topic", async () => {
    const machine = await Machine.prepared({}, {}, [create("A"), hundred]);
    const { catalog, checkpointer } = EmbeddedStore.roomsOf(machine.store);
    const commitAlone = catalog.commit.bind(catalog);
    catalog.commit = (changes) => commitAlone(changes).then(() => checkpointer.save());
    await machine.run([remove("A"), { do: "reclaimed" }]);
    const next = await machine.after(crash).recover({ settle: true });
    expect(next.store.listUnusedTopics()).toEqual([]);
    await next.run([create("A"), append("A")]);
    expect(offsets(next)).toEqual([0]);
  });

  test("a commit that came after the deletion does not reach the topic's successor", async () => {
    const steps = [create("A"), hundred, commit("A"), remove("A", { turns: 0 }), commit("A"), create("A"), append("A")];
    const { store } = await (await Machine.prepared({}, {}, steps)).after(crash).recover();
    expect(store.committedOffset({ topic: "A", group: "billing", queueId: 0 })).toBeUndefined();
  });

  test.each([
    ["deleted", [remove("A"), create("A")]],
    ["purged", [{ do: "purge", topic: "A" }]],
  ])("a log that lost its last file takes new messages for a topic that was %s", async (_, removal) => {
    const big = append("A", { sizeBytes: 3000 });
    const first = await Machine.prepared({}, {}, [create("A"), big, big, big, ...removal, { do: "reclaimed" }]);
    const lastFile = first.store.stats().commitLog.maxOffset & ~4095;
    const machine = await first.after(crash).remove([`commitlog/${String(lastFile).padStart(20, "0")}`]);
    await machine.open();
    await machine.run([append("A"), append("A")]);
    expect(offsets(machine)).toHaveLength(2);
    for (const removed of [[], DERIVED_FILES]) {
      const next = await machine.after(crash).remove(removed);
      expect(offsets(await next.open())).toEqual(offsets(machine));
    }
  });
});

test.each([{ do: "purge", topic: "A" }, create("__proto__")])(
  "with async flush, the log is durable up to the fence of a $do",
  async (change) => {
    const machine = await Machine.prepared({ flush: "async" }, {}, [...POPULATED, change]);
    for (let draw = 0; draw < 10; draw++) {
      const { store } = await machine.after("power cut").recover();
      expect(store.stats().commitLog.maxOffset).toBe(machine.store.stats().commitLog.maxOffset);
    }
  },
);

test("1,000 deletions among sends, reads and flushes touch no unmapped memory and cost another topic nothing", async () => {
  const cycle = (index) => [
    create("A"),
    append("A", { turns: 0 }),
    append("X_A", { turns: index % 3 }),
    commit("A", { turns: 0 }),
    { do: "flush", turns: index % 5 },
    remove("A", { turns: index % 4 }),
    append("A", { turns: 0 }),
    append("X_A"),
    { do: "sweep" },
  ];
  const machine = await Machine.prepared({ commitLogFileSize: 65_536 }, {}, [create("X_A")]);
  for (let index = 0; index < 1000; index++) await machine.run(cycle(index));
  await machine.settle();
  expect(machine.store.topicInfo("X_A").messages).toBe(2000);
});

test.each(["rename", "unlink"])(
  "a deletion whose %s is refused holds, is reported, and is retried",
  async (refused) => {
    const machine = await Machine.prepared({}, {}, POPULATED);
    const when = ({ call, path }) => call === refused && /consumequeue|trash/.test(path);
    const lift = machine.inject({ code: "EACCES", times: Infinity, when });
    await machine.run([remove("A"), append("X_A")]);
    await machine.wait(3000);
    expect(machine.store.topicInfo("A")).toBeUndefined();
    expect(machine.store.stats()).toMatchObject({ health: "ok", reclaimError: expect.stringContaining("EACCES") });
    await machine.after("power cut").recover({ settle: true });

    lift();
    await machine.wait(60_000);
    await machine.settle();
    expect(machine.store.stats()).toMatchObject({ reclaimError: undefined, pendingReclaimBytes: 0 });
  },
);

test("the space of deleted and expired files returns without a restart", async () => {
  const steps = [create("A", 50), ...repeat(50, (queueId) => append("A", { queueId, sizeBytes: 3000 }))];
  const machine = await Machine.prepared({ retentionBytes: 8192 }, {}, [...steps, remove("A")]);
  await machine.settle();
  // An image counts only the files that have a name, so the difference is what the process still holds.
  expect(machine.disk.usedBytes).toBe(machine.disk.afterKill().usedBytes);
  expect(machine.disk.usedBytes).toBeLessThan(50 * 4096);
});
