// When the store syncs, yields and checkpoints, on a clock that the test moves.
import { afterEach, expect, test, vi } from "vitest";
import { openStore } from "../../src/index.js";
import { MappedFile } from "../../src/entries/mapped.js";
import { SimulatedClock, SimulatedDisk } from "../../src/entries/testing.js";
import { SMALL, withCode } from "../support/stores.js";

const MIB = 1024 * 1024;
const isLogSync = ({ call, path }) => call === "syncRange" && path.includes("commitlog");

const openOn = (disk, options = {}) =>
  openStore({ ...SMALL, dir: "/store", disk, clock: new SimulatedClock(), commitLogFileSize: 128 * MIB, ...options });

afterEach(() => vi.restoreAllMocks());

async function simulated(options) {
  const clock = new SimulatedClock();
  const disk = new SimulatedDisk({ seed: 1, clock });
  const store = await openOn(disk, { clock, flush: "async", ...options });
  await store.createTopic("t", { queues: 1 });
  const append = (sizeBytes = 1) => store.append({ topic: "t", body: Buffer.alloc(sizeBytes) });
  return { clock, disk, store, append };
}

test("a loop of appends reaches the event loop every 2 ms, and an append after a pause does not wait for it", async () => {
  const { clock, append } = await simulated();
  const waitsForTurn = async (appending) => {
    let hasTurned = false;
    void clock.nextTurn().then(() => (hasTurned = true));
    await appending();
    await Promise.resolve();
    return hasTurned;
  };
  const afterMs = (ms) => async () => {
    await append();
    clock.setNowMs(clock.nowMs() + ms);
    await append();
  };
  expect(await waitsForTurn(afterMs(1))).toBe(false);
  await clock.advance(50);
  expect(await waitsForTurn(append)).toBe(false);
  expect(await waitsForTurn(afterMs(2))).toBe(true);
});

test("a purge whose sync of the log fails is refused, and the messages stay", async () => {
  const { disk, store, append } = await simulated();
  await append();
  disk.fail({ code: "EIO", times: 1, when: isLogSync });
  await expect(store.purgeTopic("t")).rejects.toMatchObject(withCode("STORE_FAILED"));
  const recovered = await openOn(disk.afterKill());
  expect(recovered.topicInfo("t").messages).toBe(1);
});

test.each([
  ["sync", 64 * 1024, false],
  ["sync", 3 * MIB, true],
  ["async", 64 * 1024, true],
])("with %s flush and bodies of %i bytes, whole folios are faulted in ahead: %s", async (flush, sizeBytes, isAhead) => {
  const { append } = await simulated({ flush });
  const prefault = vi.spyOn(MappedFile.prototype, "prefault");
  for (let bytes = 0; bytes < 12 * MIB; bytes += sizeBytes) await append(sizeBytes);
  expect(prefault.mock.calls.some(([, lengthBytes]) => lengthBytes >= 2 * MIB)).toBe(isAhead);
});

test("an erasure does not make a quiet writer count as busy", async () => {
  const { store, append } = await simulated();
  const prefault = vi.spyOn(MappedFile.prototype, "prefault");
  for (let round = 0; round < 4; round++) {
    await append();
    await store.purgeTopic("t", { erase: true });
    await store.reclaimed();
  }
  expect(prefault).not.toHaveBeenCalled();
});

test.each([
  ["commitlog", 2],
  ["consumequeue", 1],
])("a checkpoint that was slow to sync the %s leaves time for %i in all", async (slowPart, expected) => {
  const { clock, disk, append } = await simulated({ consumeQueueFileSize: 20_000 });
  let checkpoints = 0;
  disk.watch(({ call, path }) => call === "rename" && path.endsWith("/state.tmp") && checkpoints++);
  const pass = async (durationMs) => {
    await clock.advance(durationMs);
    for (let turn = 0; turn < 50; turn++) await disk.idle();
  };
  const appendAnInterval = () => Promise.all(Array.from({ length: 11 }, () => append(3 * MIB)));

  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const { flush } = MappedFile.prototype;
  vi.spyOn(MappedFile.prototype, "flush").mockImplementation(function (...range) {
    const flushing = flush.apply(this, range);
    return this.path.includes(slowPart) ? gate.then(() => flushing) : flushing;
  });
  await appendAnInterval();
  await pass(100);
  await pass(2000);
  release();
  await pass(0);
  await appendAnInterval();
  await pass(200);
  expect(checkpoints).toBe(expected);
});
