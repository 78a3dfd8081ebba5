import { copyFileSync, cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import { openStore } from "../../src/index.js";
import { scratchDirectory } from "../os/mappers.js";
import { bodiesOf, filesUnder, fill, fingerprintOf, numbered, open, SMALL, withCode } from "../support/stores.js";

const newest = (dir, folder) => filesUnder(join(dir, folder)).sort().at(-1);
const LOST = { ...withCode("STORE_FAILED"), message: expect.stringContaining("while the store was using it") };

function replaceByCopy(path) {
  copyFileSync(path, `${path}.copy`);
  renameSync(`${path}.copy`, path);
}

async function running(options = {}) {
  const clock = new SimulatedClock();
  const dir = join(scratchDirectory(), "store");
  const store = await openStore({ dir, ...SMALL, clock, consumeQueueExt: true, ...options });
  onTestFinished(() => store.close().catch(() => {}));
  await store.createTopic("t", { queues: 1 });
  await fill(store, "t", ["a"]);
  return { store, clock, dir };
}

const MISHAPS = Object.entries({
  "the newest log file is replaced": (dir) => replaceByCopy(newest(dir, "commitlog")),
  "the newest log file is removed": (dir) => rmSync(newest(dir, "commitlog")),
  "a queue file is replaced": (dir) => replaceByCopy(newest(dir, "consumequeue")),
  "a queue's directory is removed": (dir) => rmSync(join(dir, "consumequeue/t"), { recursive: true }),
  "an extension file is replaced": (dir) => replaceByCopy(newest(dir, "consumequeue_ext")),
  "the key index is replaced": (dir) => replaceByCopy(newest(dir, "index")),
  "the journal is replaced": (dir) => replaceByCopy(join(dir, "jettison/journal")),
  "the journal's mirror is removed": (dir) => rmSync(join(dir, "jettison/journal.bak")),
  "the lock is removed": (dir) => rmSync(join(dir, "lock")),
  "the store is removed": (dir) => rmSync(dir, { recursive: true }),
  "the store is moved": (dir) => renameSync(dir, `${dir}.old`),
  "the store is replaced": (dir) => {
    renameSync(dir, `${dir}.old`);
    cpSync(`${dir}.old`, dir, { recursive: true });
  },
});

describe.each(MISHAPS)("when %s under a running store", (_, mishap) => {
  test("it stops by the next checkpoint", async () => {
    const { store, clock, dir } = await running();
    mishap(dir);
    await fill(store, "t", ["b"]).catch(() => {});
    await clock.advance(5100);
    await vi.waitFor(() => expect(store.stats().health).toBe("failed"));
    await expect(fill(store, "t", ["c"])).rejects.toMatchObject(LOST);
    await expect(store.close()).rejects.toMatchObject(LOST);
  });

  test.each(["sync", "async"])("closing rejects, with %s flush", async (flush) => {
    const { store, dir } = await running({ flush });
    await store.flush();
    mishap(dir);
    await expect(store.close()).rejects.toMatchObject(LOST);
  });
});

test("a replaced queue file is noticed though it was unmapped since, and the next start has every message", async () => {
  const { store, dir } = await running({ maxMappedFiles: 4, consumeQueueExt: false });
  await store.createTopic("wide", { queues: 8 });
  replaceByCopy(newest(dir, "consumequeue/t"));
  await fill(store, "t", ["b"]);
  await fill(store, "wide", numbered("m", 8));
  await fill(store, "t", ["c"]);
  await expect(store.close()).rejects.toMatchObject(LOST);
  expect(bodiesOf(await open(dir), "t")).toEqual(["a", "b", "c"]);
});

test("no change is committed to a journal that was overwritten with an older copy", async () => {
  const { store, dir } = await running();
  const older = readFileSync(join(dir, "jettison/journal"));
  await store.purgeTopic("t");
  writeFileSync(join(dir, "jettison/journal"), older);
  await expect(store.deleteTopic("t")).rejects.toMatchObject(LOST);
});

test("an idle store whose lock was removed stops within a second, and leaves the second writer's files alone", async () => {
  const { store, clock, dir } = await running();
  rmSync(join(dir, "lock"));
  const second = await open(dir);
  await second.createTopic("second");
  await second.close();
  const files = fingerprintOf(dir);
  await clock.advance(1000);
  expect(store.stats().health).toBe("failed");
  await expect(store.close()).rejects.toMatchObject(LOST);
  expect(fingerprintOf(dir)).toEqual(files);
});

test("a log file that is full and synced may be replaced by a copy", async () => {
  const { store, clock, dir } = await running();
  await fill(store, "t", numbered("m", 100));
  await clock.advance(1000);
  replaceByCopy(filesUnder(join(dir, "commitlog")).sort()[0]);
  await expect(store.close()).resolves.toBeUndefined();
});
