import { expect, test } from "vitest";
import { crashesDuring } from "./harness/crash-points.js";
import { DIR, Machine } from "./harness/machine.js";
import { physicalOffsetOf } from "./harness/messages.js";
import { append, commit, create, POPULATED, repeat, wait } from "./harness/scenarios.js";

const FIRST_LOG_FILE = "commitlog/00000000000000000000";
const bodies = ({ store }) => store.read({ topic: "A", queueId: 0, max: 1000 }).messages.map(({ body }) => `${body}`);
const send = (machine, body, more) =>
  machine.drive(() => machine.store.append({ topic: "A", queueId: 0, body, ...more }));

test("a failed sync fails its appends, is never retried into a success, and stops writes", async () => {
  const machine = await Machine.prepared({}, {}, [create("A")]);
  await send(machine, "before");
  const { durableOffset } = machine.store.stats().commitLog;

  machine.inject({ code: "EIO", when: ({ call }) => call === "syncRange" });
  await expect(send(machine, "unsynced")).rejects.toMatchObject({ code: "STORE_FAILED" });
  await expect(send(machine, "after")).rejects.toMatchObject({ code: "STORE_FAILED" });
  await expect(machine.drive(() => machine.store.flush())).rejects.toMatchObject({ code: "STORE_FAILED" });
  await machine.wait(20_000);
  expect(machine.store.stats()).toMatchObject({ health: "failed", commitLog: { durableOffset } });
  expect(bodies(machine)).toEqual(["before"]);
});

test("a last record that is torn at any byte is whole or gone, and its offset is the next one given", async () => {
  const machine = await Machine.prepared({}, {}, [create("A")]);
  await send(machine, "first");
  const before = machine.after("kill");
  const { msgId } = await send(machine, "second", { tag: "t", keys: "k", properties: { colour: "blue" } });
  const [start, end] = [physicalOffsetOf(msgId), machine.store.stats().commitLog.maxOffset];
  const log = machine.disk.readFile(`${DIR}/${FIRST_LOG_FILE}`);

  for (let at = start; at <= end; at++) {
    for (const content of [Buffer.from(log).fill(0, at, end), Buffer.from(log).fill(0, start, at)]) {
      const torn = before.after("kill");
      await torn.overwrite(FIRST_LOG_FILE, content);
      await torn.open();
      const expected = content.equals(log) ? ["first", "second"] : ["first"];
      expect(bodies(torn), `torn at ${at}`).toEqual(expected);
      expect((await send(torn, "third")).queueOffset).toBe(expected.length);
    }
  }
});

test("with async flush, a power cut can lose an append until its interval has passed, and not after", async () => {
  const machine = await Machine.prepared({ flush: "async", flushIntervalMs: 300 }, {}, [create("A")]);
  await machine.store.append({ topic: "A", queueId: 0, body: "sent" });
  const survivals = async () => {
    const counts = new Set();
    for (let cut = 0; cut < 30; cut++) counts.add(bodies(await machine.after("power cut").open()).length);
    return [...counts].sort();
  };
  expect(await survivals()).toEqual([0, 1]);
  await machine.wait(300);
  expect(await survivals()).toEqual([1]);
});

test("a deletion waits for no unsynced message, and its fence never lies over later ones", async () => {
  const steps = [create("A"), create("X_A"), ...repeat(6, (n) => append(n % 2 ? "A" : "X_A", { sizeBytes: 1500 }))];
  const machine = await Machine.prepared({ flush: "async" }, {}, steps);
  await machine.run([{ do: "delete", topics: ["A"] }]);
  const { durableOffset, maxOffset } = machine.store.stats().commitLog;
  expect(durableOffset).toBeLessThan(maxOffset);

  const ends = new Set();
  for (let cut = 0; cut < 20; cut++) {
    const next = await machine.after("power cut").recover();
    ends.add(next.store.stats().commitLog.maxOffset);
    expect(next.store.topicInfo("A")).toBeUndefined();
    await next.run([create("A")]);
    await send(next, "new");
    expect(bodies(next)).toEqual(["new"]);
  }
  expect(Math.min(...ends)).toBeLessThan(maxOffset);
});

test("a deletion writes the new topic table once, while the journal syncs, and renames it only afterwards", async () => {
  const machine = await Machine.prepared({}, {}, [create("A"), create("X_A")]);
  const seen = [];
  machine.disk.watch(({ call, path, completing }) => {
    const [file] = /(journal|topics\.json\.tmp)$/.exec(path) ?? [];
    if (file && (call === "rename" || call === "sync")) seen.push(`${call} ${file}${completing ? " ends" : ""}`);
  });
  await machine.run([{ do: "delete", topics: ["A"] }]);
  expect(seen.slice(0, 2)).toEqual(["sync journal", "sync topics.json.tmp"]);
  expect(seen.slice(2, 4).sort()).toEqual(["sync journal ends", "sync topics.json.tmp ends"]);
  expect(seen.slice(4)).toEqual(["rename topics.json.tmp"]);
});

test("a young log that kept its second file and lost its first starts empty", async () => {
  const steps = [create("A"), ...repeat(2, () => append("A", { sizeBytes: 3000 }))];
  const machine = (await Machine.prepared({ flush: "async" }, {}, steps)).after("kill");
  await (await machine.remove([FIRST_LOG_FILE])).open();
  expect(bodies(machine)).toEqual([]);
  expect(machine.store.recovery.tornTail).toMatchObject({ physicalOffset: 4096 });
});

test.each(["config/topics.json", "config/consumerOffset.json", "jettison/state", "jettison/journal"])(
  "after a start from the backup of %s, a crash during the next saves still leaves a sound copy",
  async (path) => {
    const first = await Machine.prepared({}, {}, [...POPULATED, { do: "purge", topic: "A" }, { do: "close" }]);
    const machine = first.after("kill");
    await machine.overwrite(path, Buffer.alloc(machine.disk.stat(`${DIR}/${path}`).sizeBytes));
    const steps = [create("__proto__"), commit("X_A"), { do: "delete", topics: ["A"] }];
    for (const crash of await crashesDuring(machine, async () => (await machine.open()).run(steps))) {
      await expect(crash.machine.recover(), crash.where).resolves.toBeDefined();
    }
  },
);

test("recovery scans the unchecked tail, however long the log is", async () => {
  const scanned = [];
  for (const files of [10, 100]) {
    const steps = [create("A"), ...repeat(files, () => append("A", { sizeBytes: 3000 })), wait(70_000), append("A")];
    const machine = await Machine.prepared({}, {}, steps);
    scanned.push((await machine.after("kill").recover()).store.recovery.scannedBytes);
  }
  expect(Math.min(...scanned)).toBeGreaterThan(0);
  expect(Math.max(...scanned)).toBeLessThan(4096);
});

test("more queues than the mapping budget allows are written and recovered within it", async () => {
  const steps = [create("A", 200), ...repeat(400, (index) => append("A", { queueId: index % 200 }))];
  const machine = await Machine.prepared({ maxMappedFiles: 20, indexEntries: 1000, flush: "async" }, {}, steps);
  expect(machine.store.stats().mappedFiles).toBeLessThanOrEqual(20);
  const { store } = await machine.after("kill").recover();
  expect(store.topicInfo("A").messages).toBe(400);
  expect(store.stats().mappedFiles).toBeLessThanOrEqual(20);
});

test("a store with the default file sizes survives a power cut on the simulated disk", async () => {
  const sizes = ["commitLogFileSize", "consumeQueueFileSize", "indexSlots", "indexEntries", "reserveBytes"];
  const machine = await Machine.prepared(Object.fromEntries(sizes.map((name) => [name, undefined])), {}, POPULATED);
  const { store } = await machine.after("power cut").recover();
  expect(store.stats().commitLog.fileSizeBytes).toBe(2 ** 30);
  expect(store.topicInfo("A").messages).toBe(6);
});
