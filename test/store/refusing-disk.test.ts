import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/index.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { SimulatedClock, SimulatedDisk } from "../../src/entries/testing.js";
import { mountPoint } from "../crash/harness/mounts.js";
import { bodiesOf, fill, reopen, SMALL, storeWith, withCode } from "../support/stores.js";

test("close rejects if appends that were acknowledged could not be synced", async () => {
  const clock = new SimulatedClock();
  const disk = new SimulatedDisk({ seed: 1, clock });
  const store = await openStore({ dir: "/store", ...SMALL, disk, clock, flush: "async" });
  await store.createTopic("t");
  await fill(store, "t", ["a"]);
  disk.fail({ code: "EIO", when: ({ call }) => /sync/i.test(call) });
  await clock.advance(600);
  await disk.idle();
  expect(store.stats().health).toBe("failed");
  await expect(store.close()).rejects.toMatchObject(withCode("STORE_FAILED"));
});

describe("a topic table that was renamed into place, and then failed its sync", () => {
  async function afterFailed(change) {
    const clock = new SimulatedClock();
    const disk = new SimulatedDisk({ seed: 1, clock });
    const store = await openStore({ dir: "/store", ...SMALL, disk, clock });
    await store.createTopic("old", { queues: 1 });
    disk.fail({ code: "EIO", times: 1, when: ({ call, path }) => call === "syncDirectory" && path.endsWith("config") });
    await expect(change(store)).rejects.toMatchObject(withCode("IO_ERROR"));
    const restart = () => openStore({ dir: "/store", ...SMALL, disk: disk.afterKill(), clock: new SimulatedClock() });
    return { store, disk, clock, restart };
  }

  test("does not outlive a deletion of the topic that it would have made", async () => {
    const { store, restart } = await afterFailed((store) => store.createTopic("new"));
    expect(await store.deleteTopic("new")).toMatchObject({ existed: false });
    expect((await restart()).topicInfo("new")).toBeUndefined();
  });

  test("does not outlive an update that asks for what was there before", async () => {
    const { store, restart } = await afterFailed((store) => store.updateTopic("old", { queues: 2 }));
    await store.updateTopic("old", { queues: 1 });
    expect((await restart()).topicInfo("old").queues).toBe(1);
  });

  test("is put right within a second", async () => {
    const { disk, clock, restart } = await afterFailed((store) => store.createTopic("new"));
    await clock.advance(1000);
    for (let turn = 0; turn < 20; turn++) await disk.idle();
    expect((await restart()).topicInfo("new")).toBeUndefined();
  });
});

describe("while the disk refuses a file", () => {
  async function refusing(fileName, settings = {}, otherTopics = []) {
    const clock = new SimulatedClock();
    const disk = new SimulatedDisk({ seed: 1, clock });
    const store = await openStore({ dir: "/store", ...SMALL, disk, clock });
    await store.createTopic("t", { queues: 1, ...settings });
    await fill(store, "t", ["a", "b"]);
    for (const name of otherTopics) await store.createTopic(name, { queues: 1 });
    disk.fail({ code: "EIO", when: ({ call, path }) => call === "write" && path.includes(fileName) });
    const restart = () => openStore({ dir: "/store", ...SMALL, disk: disk.afterKill(), clock: new SimulatedClock() });
    return { store, disk, clock, restart };
  }

  test.for(["topics.json", "journal"])(
    "%s, an update that is rejected expires nothing and lifts no protection",
    async (fileName) => {
      const { store, disk, clock, restart } = await refusing(fileName, { protected: true });
      const update = store.updateTopic("t", { queues: 2, retentionMs: 1000, protected: false });
      await expect(update).rejects.toMatchObject(withCode("IO_ERROR"));
      for (let second = 0; second < 5; second++) await clock.advance(1000).then(() => disk.idle());

      expect(store.topicInfo("t")).toMatchObject({ protected: true, retentionMs: undefined, messages: 2 });
      expect((await restart()).topicInfo("t")).toMatchObject({
        protected: true,
        queues: store.topicInfo("t").queues,
        messages: 2,
      });
    },
  );

  test("topics.json, another topic's failed creation does not keep a protected topic from being deleted", async () => {
    const { store, restart } = await refusing("topics.json", { protected: true });
    await expect(store.createTopic("other")).rejects.toMatchObject(withCode("IO_ERROR"));
    await store.updateTopic("t", { protected: false });
    expect(await store.deleteTopic("t")).toMatchObject({ existed: true, messages: 2 });
    expect((await restart()).topicInfo("t")).toBeUndefined();
  });

  test("journal, a change that needs only the table is not rejected along with one that needs the journal", async () => {
    const { store } = await refusing("journal", {}, ["u"]);
    const updates = [store.updateTopic("t", { protected: true }), store.updateTopic("u", { queues: 2 })];
    expect((await Promise.allSettled(updates)).map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
  });
});

describe("the reserve outlives a power cut, so that a disk that is full afterwards opens", () => {
  const RESERVE_BYTES = 1024 * 1024;
  const options = { dir: "/store", ...SMALL, reserveBytes: RESERVE_BYTES };

  async function expectFullDiskOpens(disk) {
    for (let cut = 0; cut < 20; cut++) {
      const image = disk.afterPowerLoss();
      image.capacityBytes = image.usedBytes;
      expect(image.stat("/store/jettison/reserve")?.allocatedBytes).toBeGreaterThanOrEqual(RESERVE_BYTES);
      const store = await openStore({ ...options, disk: image, clock: new SimulatedClock() });
      await store.close();
    }
  }

  test("from the start", async () => {
    const clock = new SimulatedClock();
    const disk = new SimulatedDisk({ seed: 1, clock });
    await openStore({ ...options, disk, clock });
    await expectFullDiskOpens(disk);
  });

  test("and after a deletion has drawn on it", async () => {
    const clock = new SimulatedClock();
    const disk = new SimulatedDisk({ seed: 1, clock });
    const store = await openStore({ ...options, disk, clock });
    await store.createTopic("t");
    disk.capacityBytes = disk.usedBytes;
    const calls = [];
    disk.watch(({ call, path }) => path.endsWith("reserve") && calls.push(call));
    await store.deleteTopic("t");
    expect(calls).toContain("resize");
    disk.capacityBytes = Infinity;
    for (let second = 0; second < 2; second++) await clock.advance(1000).then(() => disk.idle());
    await expectFullDiskOpens(disk);
  });
});

test("a moment at the descriptor limit does not stop the store", async () => {
  const real = systemDisk();
  const disk = Object.create(real);
  let refusals = 0;
  disk.open = (path, mode) => {
    if (path.endsWith("journal") && refusals-- > 0)
      throw Object.assign(new Error("too many files"), { code: "EMFILE" });
    return real.open(path, mode);
  };
  const store = await storeWith(["t", "u"], { disk });
  refusals = 3;
  await store.deleteTopic("u");
  await fill(store, "t", ["a"]);
  expect([refusals < 0, bodiesOf(await reopen(store), "t")]).toEqual([true, ["a"]]);
});

test("on a file system that ignores letter case, two names that differ only in it are refused", async () => {
  const real = systemDisk();
  const disk = Object.assign(Object.create(real), {
    stat: (path) => real.stat(path.replace("CONSUMEQUEUE", "consumequeue")),
  });
  await expect(storeWith(["orders", "Orders"], { disk })).rejects.toMatchObject(withCode("TOPIC_EXISTS"));
});

test.for(["queue", "log"])(
  "a full ext4 disk raises no signal where a backup or a check has read the %s into large folios",
  (kind, context) => {
    const volume = mountPoint(context);
    volume.setUpOrSkip(() => volume.mount("-o", "loop", volume.makeExt4("48M")));
    const child = spawnSync(process.execPath, [join(import.meta.dirname, "large-folio-child.js"), volume.path, kind], {
      encoding: "utf8",
    });
    expect({ signal: child.signal, output: child.stdout + child.stderr }).toEqual({
      signal: null,
      output: expect.stringMatching(/^(stored|DISK_FULL)\n$/),
    });
  },
);
