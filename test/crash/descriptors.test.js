import { spawnSync } from "node:child_process";
import { expect, onTestFinished, test, vi } from "vitest";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { openStore, verifyStore } from "../../src/index.js";
import { systemClock } from "../../src/os/index.js";
import { scratchDirectory } from "../os/mappers.js";
import { bodiesOf, fill, numbered, SMALL, texts, withCode } from "../support/stores.js";

const OPTIONS = {
  ...SMALL,
  dir: "/store",
  commitLogFileSize: 1024,
  consumeQueueExt: true,
  consumeQueueExtFileSize: 200,
};

/** Every wait takes a turn of the event loop, so that a shortage can outlast the longest. */
function hurry() {
  const after = vi.spyOn(systemClock, "after").mockImplementation((delayMs, callback, options) => {
    const immediate = (options?.keepAlive || delayMs < 100) && setImmediate(callback);
    return { cancel: () => clearImmediate(immediate || undefined) };
  });
  onTestFinished(() => after.mockRestore());
}

/** Each step is repeated until it is not refused. The erasure makes a checkpoint. */
async function work(store, refusals) {
  const repeat = async (step) => {
    for (;;) {
      try {
        return await step();
      } catch (error) {
        expect(error).toMatchObject({ ...withCode("IO_ERROR"), message: expect.stringContaining("ulimit -n") });
        refusals.push(error);
        await systemClock.nextTurn();
      }
    }
  };
  const create = (name) => store.topicInfo(name) ?? store.createTopic(name, { queues: 1 });
  for (const name of ["kept", "erased"]) await repeat(() => create(name));
  await repeat(() => fill(store, "erased", ["secret"]));
  for (const body of numbered("m", 11)) await repeat(() => fill(store, "kept", [body]));
  await repeat(() => store.commitOffset({ topic: "kept", group: "billing", queueId: 0, offset: 3 }));
  await repeat(() => store.deleteTopic("erased", { erase: true }));
  await store.reclaimed();
}

async function expectWhole(disk, bodies) {
  const store = await openStore({ ...OPTIONS, disk });
  expect(store.recovery).toMatchObject({ damage: [], rebuiltQueues: false, rebuiltIndex: false });
  expect(bodiesOf(store, "kept")).toEqual(bodies);
  expect(texts(bodies.flatMap((key) => store.queryByKey({ topic: "kept", key })))).toEqual(bodies);
  await store.close();
  expect(await verifyStore({ dir: "/store", disk })).toMatchObject({ faults: [] });
}

test.each([
  ["EMFILE", { maxMappedFiles: 4 }],
  ["ENFILE", {}],
])("a long spell of %s, from any call on, fails no store and loses nothing", async (code, options) => {
  hurry();
  const refusals = [];
  let skip = 0;
  for (let isReached = true; isReached; skip++) {
    const disk = new SimulatedDisk({ seed: skip });
    const store = await openStore({ ...OPTIONS, ...options, disk });
    let calls = 0;
    const lift = disk.fail({ code, when: () => calls++ >= skip, times: 220 });
    await work(store, refusals);
    lift();
    isReached = calls > skip;
    expect(store.stats().health).toBe("ok");
    expect(store.history()).toMatchObject([{ topic: "erased", state: "erased" }]);
    const image = disk.afterPowerLoss();
    await store.close();
    await expectWhole(image, numbered("m", 11));
  }
  expect(Math.min(skip, refusals.length)).toBeGreaterThan(50);
});

test.each([
  ["open", "/store/index/"],
  ["syncDirectory", "/store/index"],
  ["syncDirectory", "/store/consumequeue/kept"],
])("when a checkpoint's %s of %s finds no descriptor, the next one makes up for it", async (failing, prefix) => {
  hurry();
  const disk = new SimulatedDisk();
  const store = await openStore({ ...OPTIONS, disk });
  for (const name of ["kept", "erased"]) await store.createTopic(name, { queues: 1 });
  await fill(store, "kept", ["m0", "m1"]);
  let failures = 0;
  disk.fail({
    code: "EMFILE",
    when: ({ call, path }) => call === failing && path.startsWith(prefix) && failures++ < 101,
  });
  await store.deleteTopic("erased", { erase: true });
  await store.reclaimed();
  const images = Array.from({ length: 8 }, () => disk.afterPowerLoss());
  await store.close();
  expect(failures).toBeGreaterThan(100);
  for (const image of images) await expectWhole(image, ["m0", "m1"]);
});

test("a batch is stored whole or not at all, whichever of its calls finds no descriptor", async () => {
  let skip = 0;
  for (let isReached = true; isReached; skip++) {
    const disk = new SimulatedDisk({ seed: skip });
    const store = await openStore({ ...OPTIONS, disk });
    await store.createTopic("kept", { queues: 1 });
    let calls = 0;
    const lift = disk.fail({ code: "EMFILE", when: () => calls++ === skip });
    const stored = await fill(store, "kept", numbered("m", 12)).catch(() => []);
    lift();
    isReached = calls > skip;
    expect([store.stats().health, bodiesOf(store, "kept")]).toEqual(["ok", numbered("m", stored.length)]);
    await store.close();
  }
  expect(skip).toBeGreaterThan(8);
});

test("closing does not wait for a descriptor for ever, and says that it could not save", async () => {
  const disk = new SimulatedDisk();
  const store = await openStore({ ...OPTIONS, disk, flush: "async" });
  await store.createTopic("kept", { queues: 1 });
  await fill(store, "kept", ["m0"]);
  disk.fail({ code: "EMFILE" });
  await expect(store.close()).rejects.toThrow("EMFILE");
  await expectWhole(disk.afterKill(), ["m0"]);
});

test("a real process that has used up its descriptors goes on once it has some again", () => {
  const program = `
    import { closeSync, openSync } from "node:fs";
    import { openStore } from "jettison-mq";
    import { SimulatedClock } from "jettison-mq/testing";
    const clock = new SimulatedClock();
    const store = await openStore({ dir: process.argv[1], clock, commitLogFileSize: 4096 });
    await store.createTopic("orders", { queues: 1 });
    const append = (body) => store.append({ topic: "orders", body }).then(() => "stored", ({ code }) => code);
    const outcomes = [await append("before")];
    const held = [];
    try {
      for (;;) held.push(openSync("/dev/null"));
    } catch {}
    outcomes.push(await append("fits"), await append("x".repeat(3900)));
    await clock.advance(6000);
    outcomes.push(store.stats().health);
    held.forEach((fd) => closeSync(fd));
    outcomes.push(await append("after"), store.read({ topic: "orders", queueId: 0 }).messages.length);
    await store.close();
    console.log(outcomes.join());`;
  const words = ["-c", 'ulimit -n 128 && exec "$@"', "-", process.execPath, "--input-type=module", "-e", program];
  const { stdout, stderr } = spawnSync("sh", [...words, scratchDirectory()], { encoding: "utf8" });
  expect(stdout + stderr).toBe("stored,stored,IO_ERROR,ok,stored,3\n");
});
