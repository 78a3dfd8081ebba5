import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openStore, restoreStore, verifyStore } from "../../src/index.js";
import { scratchDirectory } from "../os/mappers.js";
import { simulatedStore } from "../support/simulated.js";
import * as Stores from "../support/stores.js";
import { DEAD_LETTERS, interleaved, KEPT, SECRET, withBackups } from "./support.js";

const { bodiesOf, fill, numbered, readAll, recordingLogger, withCode } = Stores;
const namesOf = (store) => store.listTopics().flatMap(({ name, system }) => (system ? [] : name));

test("a restored store has the messages, ids, offsets, settings and file times of the moment of the backup", async () => {
  const store = await Stores.storeWith(["t"]);
  await store.updateTopic("t", { protected: true, retentionMs: 86_400_000 });
  await fill(store, "t", numbered("m".repeat(300), 60));
  await store.commitOffset({ topic: "t", group: "g", queueId: 0, offset: 7 });
  const [messages, info] = [readAll(store, "t"), store.topicInfo("t")];
  const [from, dir] = [join(scratchDirectory(), "new/backup"), scratchDirectory()];
  expect(await store.backup(from)).toMatchObject({ dir: from, topics: 1, bytes: expect.any(Number) });
  await fill(store, "t", ["later"]);

  const logger = recordingLogger();
  const { warnings } = await restoreStore({ from, dir, logger });
  expect(warnings).toEqual([expect.stringMatching(/deleted, purged or erased after the backup is back/)]);
  expect(logger.lines).toContainEqual(expect.objectContaining({ level: "warn", warning: warnings[0] }));
  expect((await verifyStore({ dir })).faults).toEqual([]);
  const restored = await Stores.open(dir);
  expect([readAll(restored, "t"), restored.topicInfo("t")]).toEqual([messages, info]);
  expect(restored.queryByKey({ topic: "t", key: messages[31].keys[0] })).toEqual([messages[31]]);
  expect((await restored.append({ topic: "t", body: "next" })).queueOffset).toBe(60);
  const [before, after] = [store.dir, dir].map((root) => statSync(Stores.inLog(root, 0)[0]));
  expect([after.size, Math.round(after.mtimeMs)]).toEqual([before.size, Math.round(before.mtimeMs)]);
});

test("an empty store can be backed up and restored", async () => {
  const { store, restore } = withBackups(await simulatedStore([]));
  await store.backup("/backup");
  expect(namesOf((await restore("/store")).restored)).toEqual([]);
});

describe.each([
  ["deletion", (store) => store.deleteTopic("t"), undefined],
  ["deletion with erase", (store) => store.deleteTopic("t", { erase: true }), undefined],
  ["purge", (store) => store.purgeTopic("t"), 40],
  ["key erasure", (store) => store.eraseByKey({ topic: "t", key: "person" }), 40],
])("a %s", (_, remove, nextOffset) => {
  async function expectGone({ restore, holding, wait }, removalsFrom) {
    const { restored, dir } = await restore(removalsFrom);
    expect(holding(dir)).toEqual([]);
    await wait(5100);
    expect([bodiesOf(restored, "kept"), bodiesOf(restored, DEAD_LETTERS)]).toEqual([KEPT, ["letter"]]);
    expect(restored.topicInfo("t")?.messages).toBe(nextOffset && 0);
    if (nextOffset) expect((await restored.append({ topic: "t", body: "next" })).queueOffset).toBe(nextOffset);
    expect(restored.history()).toEqual([expect.objectContaining({ topic: "t" })]);
    expect(restored.stats().damagedReads).toBe(0);
  }

  test("before a backup leaves nothing in it", async () => {
    const machine = await interleaved();
    await remove(machine.store);
    await machine.store.backup("/backup");
    expect(machine.holding("/backup")).toEqual([]);
    await expectGone(machine, undefined);
  });

  test("after a backup is applied, and its bytes are erased", async () => {
    const machine = await interleaved();
    await machine.store.backup("/backup");
    await remove(machine.store);
    expect(machine.holding("/backup")).not.toEqual([]);
    await expectGone(machine, "/store");
  });

  test("during a backup, with packing and a reader's hold, is part of that backup", async () => {
    const machine = await interleaved({ compaction: true });
    const { store, disk, wait } = machine;
    const hold = store.holdQueueFile({ topic: "t", queueId: 0 });
    const resume = await pausedBackup(machine);
    await remove(store);
    await store.compact();
    await resume();
    hold.release();
    await wait(200);
    await expectGone(machine, undefined);
    expect(disk.violations).toEqual([]);
  });
});

/** Starts a backup, and resolves when it has copied one log file. It goes on when `resume` is called. */
async function pausedBackup({ store, disk }) {
  const { open } = disk;
  const [paused, resumed] = [0, 1].map(() => ({ resolve: undefined }));
  const [isPaused, isResumed] = [paused, resumed].map((each) => new Promise((resolve) => (each.resolve = resolve)));
  disk.open = (path, mode) => {
    const file = open.call(disk, path, mode);
    if (!path.startsWith("/backup/log")) return file;
    disk.open = open;
    const sync = file.sync.bind(file);
    return Object.assign(file, { sync: () => (paused.resolve(), isResumed.then(sync)) });
  };
  const backup = store.backup("/backup");
  await isPaused;
  return () => (resumed.resolve(), backup);
}

describe("while a backup is under way", () => {
  test("appends go on and are not in it, and retention waits for it, though the clock jumps", async () => {
    const machine = await interleaved({ retentionMs: 60_000 });
    const { store, wait, stepClock, flood, restore } = machine;
    const resume = await pausedBackup(machine);
    await flood();
    stepClock(86_400_000);
    await wait(2100);
    expect(store.stats().commitLog.minOffset).toBe(0);
    await resume();
    await wait(2100);
    expect(bodiesOf(store, "kept")).not.toContain(KEPT.at(-1));
    expect(bodiesOf((await restore("/store")).restored, "kept")).toEqual(KEPT);
  });

  test("a topic can expire in part and be packed", async () => {
    const machine = await interleaved();
    const { store, wait, restore } = machine;
    await wait(6000);
    await fill(store, "t", ["young"]);
    const resume = await pausedBackup(machine);
    await store.updateTopic("t", { retentionMs: 2000 });
    await wait(1500);
    await store.compact();
    await resume();
    const { restored } = await restore(undefined, "/backup", { background: false });
    expect(restored.read({ topic: "t", queueId: 0 })).toMatchObject({ minOffset: 40, damaged: [] });
    expect(bodiesOf(restored, "t")).toEqual([SECRET.repeat(50), "young"]);
  });

  test.each([
    ["nothing else", () => {}, false],
    ["packing", (store) => store.compact(), false],
    ["the end of a grace time", () => {}, true],
  ])(
    "a delayed message that is older than its topic's retention can be delivered, beside %s",
    async (_, then, hides) => {
      const machine = withBackups(await simulatedStore(["t", "kept"]));
      const { store, wait, flood, restore } = machine;
      await store.updateTopic("t", { retentionMs: 3000 });
      await flood();
      await store.append({ topic: "t", body: "delayed", delayLevel: 2 });
      await fill(store, "t", ["expires"]);
      await wait(4500);
      if (hides) await store.deleteTopic("t", { graceMs: 60_000 }).then(() => wait(1000));
      const resume = await pausedBackup(machine);
      if (hides) await store.restoreTopic("t");
      await wait(600);
      expect(bodiesOf(store, "t")).toEqual(["delayed"]);
      await then(store);
      await resume();
      const { restored } = await restore(undefined);
      await wait(1100);
      expect(bodiesOf(restored, "t")).toEqual(["delayed"]);
    },
  );

  test("a delayed message that is delivered and expires can be erased", async () => {
    const machine = withBackups(await simulatedStore(["t", "kept"]));
    const { store, wait, flood, holding } = machine;
    await store.updateTopic("t", { retentionMs: 100 });
    await flood();
    await store.append({ topic: "t", body: SECRET, delayLevel: 1 });
    const resume = await pausedBackup(machine);
    await wait(3100);
    await (
      await store.eraseDeleted("t")
    ).reclaimed;
    expect(holding("/store")).toEqual([]);
    await resume();
  });

  test("an erasure can take whole files that are yet to be copied", async () => {
    const machine = withBackups(await simulatedStore(["t"]));
    const { store, restore, holding } = machine;
    await fill(store, "t", numbered(SECRET.repeat(300), 14), { keys: "person" });
    await fill(store, "t", ["other"]);
    const resume = await pausedBackup(machine);
    await (
      await store.eraseByKey({ topic: "t", key: "person" })
    ).reclaimed;
    expect(store.stats().commitLog.minOffset).toBeGreaterThan(2 * 8192);
    await resume();
    expect(holding("/backup")).toEqual([]);
    const { restored } = await restore(undefined);
    expect([bodiesOf(restored, "t"), restored.stats().damagedReads]).toEqual([["other"], 0]);
  });

  test("closing the store ends it, and leaves nothing of it", async () => {
    const machine = await interleaved();
    const resume = await pausedBackup(machine);
    const closing = machine.store.close();
    await expect(resume()).rejects.toMatchObject(withCode("STORE_CLOSED"));
    await closing;
    expect(machine.disk.list("/backup")).toEqual([]);
  });
});

test("a packed store comes back packed, with compaction on", async () => {
  const { store, restore, holding } = await interleaved({ compaction: true });
  await (
    await store.deleteTopic("t")
  ).reclaimed;
  await store.backup("/backup");
  const { restored, dir } = await restore("/store");
  expect(holding(dir, "JTSNPACK").length).toBe(holding("/store", "JTSNPACK").length);
  expect([bodiesOf(restored, "kept"), restored.stats().compaction.isOn]).toEqual([KEPT, true]);
});

describe("refusals", () => {
  test("a backup goes into an empty directory outside the store, one at a time", async () => {
    const { store, write, disk } = await interleaved();
    write("/file", "x");
    const first = store.backup("/backup");
    for (const dir of ["/backup", "/store", "/store/jettison/trash/b", "/file", "/", "", 7])
      await expect(store.backup(dir)).rejects.toMatchObject(withCode("INVALID_ARGUMENT"));
    await first;
    disk.makeDirectory("/volume/lost+found");
    await store.backup("/volume");
    await expect(openStore({ dir: "/backup", disk })).rejects.toThrow(/is a backup/);
  });

  test("a damaged log is not backed up", async () => {
    const { store, write, disk } = await interleaved();
    write("/store/commitlog/00000000000000008192", "damage", 150);
    await expect(store.backup("/backup")).rejects.toMatchObject(withCode("STORE_CORRUPT"));
    expect(disk.list("/backup")).toEqual([]);
  });

  test("a restore overwrites nothing, and a dry run writes nothing", async () => {
    const { store, disk, clock, filesUnder } = await interleaved();
    await store.backup("/backup");
    await store.close();
    const before = filesUnder("/");
    for (const dir of ["/store", "/backup", "/backup/new", "/store/lock"])
      await expect(restoreStore({ from: "/backup", dir, disk })).rejects.toMatchObject(withCode("INVALID_ARGUMENT"));
    await expect(restoreStore({ from: "/backup", dir: "/new", removals: "/store", disk })).rejects.toThrow(
      /not an option/,
    );
    await restoreStore({ from: "/backup", dir: "/new", dryRun: true, disk, clock });
    expect(filesUnder("/")).toEqual(before);

    const both = [1, 2].map(() => restoreStore({ from: "/backup", dir: "/new", disk, clock }));
    expect((await Promise.allSettled(both)).map(({ reason }) => reason?.code).sort()).toEqual([
      "STORE_LOCKED",
      undefined,
    ]);
  });

  test("a directory of brokers' backups is refused with the name of one", async () => {
    const { store, restore } = await interleaved();
    await store.backup("/monday/broker-a");
    await expect(restore(undefined, "/monday")).rejects.toThrow('such as "/monday/broker-a"');
  });

  test("a backup with any file changed, cut or missing is refused", async () => {
    const { store, disk, filesUnder, write } = await interleaved();
    await store.backup("/backup");
    const paths = filesUnder("/backup");
    expect(paths.length).toBeGreaterThan(10);
    for (const path of paths) {
      const content = disk.readFile(path);
      const flipped = content.map((byte, at) => (at === content.length >> 1 ? byte ^ 1 : byte));
      for (const changed of [flipped, content.subarray(0, -2), undefined]) {
        await disk.unlink(path);
        if (changed) write(path, changed);
        const restoring = restoreStore({ from: "/backup", dir: "/new", disk });
        await expect(restoring).rejects.toMatchObject(withCode("BACKUP_INVALID"));
      }
      write(path, content);
    }
    expect(disk.stat("/new")).toBeUndefined();
  });
});
