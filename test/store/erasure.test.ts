import { rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import fs from "fs-extra";
import { describe, expect, test, vi } from "vitest";
import { repairStore, verifyStore } from "../../src/index.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { SimulatedClock } from "../../src/entries/testing.js";
import * as Stores from "../support/stores.js";

const { bodiesOf, fill, filesContaining, filesUnder, numbered, open, readAll, reopen, storeWith } = Stores;
const MARKER = "s3cr3t";
const secret = (topic, extra = {}) => ({
  topic,
  body: MARKER,
  tag: MARKER,
  keys: [MARKER],
  properties: { [MARKER]: MARKER },
  ...extra,
});
const logFiles = (store) => filesUnder(join(store.dir, "commitlog")).sort();
const allocatedBytes = (store) => logFiles(store).reduce((sum, path) => sum + 512 * statSync(path).blocks, 0);

async function interleaved(options, count, bodyBytes) {
  const store = await storeWith(["t", "kept"], { commitLogFileSize: 4 * 2 ** 20, indexEntries: 4096, ...options });
  const body = Buffer.alloc(bodyBytes, MARKER);
  await store.appendBatch(
    numbered("m", count).flatMap((kept) => [
      { topic: "kept", body: kept },
      { topic: "t", body },
    ]),
  );
  return store;
}

describe("erasure", () => {
  test("leaves no trace of the messages or their copies, and every live message where it was", async () => {
    let store = await storeWith(["t", "kept", "%RETRY%g", "%DLQ%g"], { background: false });
    const copyOf = (topic) => ({ properties: { RETRY_TOPIC: topic } });
    for (const body of numbered("m", 30)) {
      await store.appendBatch([
        { topic: "kept", body, keys: [body] },
        ...[
          secret("t"),
          secret("t", { delayLevel: 18 }),
          secret("%RETRY%g", copyOf("t")),
          secret("%DLQ%g", copyOf("t")),
        ],
        secret("%RETRY%g", { ...copyOf("t"), delayLevel: 18 }),
        ...[
          { topic: "%DLQ%g", body, ...copyOf("kept") },
          { topic: "kept", body, delayLevel: 18 },
        ],
      ]);
    }
    const live = () => [readAll(store, "kept"), readAll(store, "%DLQ%g"), readAll(store, "SCHEDULE_TOPIC_XXXX", 17)];
    const before = live().map((messages) => messages.filter(({ tag }) => tag !== MARKER));
    const oldFiles = logFiles(store).slice(0, -1);
    for (const path of oldFiles) utimesSync(path, 1000, 1000);

    const { reclaimed } = await store.deleteTopic("t", { erase: true });
    expect(store.history()).toMatchObject([{ erasing: true }]);
    expect((await reclaimed).erasure.erasedBytes).toBeGreaterThan(150 * 112);
    expect([filesContaining(store.dir, MARKER), live()]).toEqual([[], before]);
    expect([store.history()[0].state, store.stats().damagedReads]).toEqual(["erased", 0]);
    expect(oldFiles.map((path) => statSync(path).mtimeMs)).toEqual(oldFiles.map(() => 1_000_000));

    await store.close();
    expect((await verifyStore({ dir: store.dir })).faults).toEqual([]);
    rmSync(join(store.dir, "consumequeue"), { recursive: true });
    store = await open(store.dir, { background: false });
    expect([live(), store.stats().damagedReads]).toEqual([before, 0]);
  });

  test("reaches what Java 5 keeps of a topic: its compaction log and its pop retries", async () => {
    const store = await storeWith(["t", "%RETRY%g+t", "%RETRY%g+x_t"]);
    await store.appendBatch([secret("%RETRY%g+t"), { topic: "%RETRY%g+x_t", body: "kept" }]);
    fs.outputFileSync(join(store.dir, "compaction/compactionLog/t/0/00000000000000000000"), MARKER);
    await (
      await store.deleteTopic("t", { erase: true })
    ).reclaimed;
    expect([filesContaining(store.dir, MARKER), bodiesOf(store, "%RETRY%g+x_t")]).toEqual([[], ["kept"]]);
  });

  test("can come later, when the name is in use again, and for purged messages", async () => {
    const store = await storeWith(["t", "p", "u"]);
    await store.appendBatch([{ topic: "u", body: "only deleted" }, secret("t"), secret("p"), secret("p")]);
    await store.deleteTopics(["t", "u"]);
    await store.purgeTopic("p");
    await store.createTopic("t", { queues: 1 });
    for (const topic of ["t", "p"]) await fill(store, topic, ["new"]);
    expect(filesContaining(store.dir, MARKER)).toHaveLength(1);
    const results = await Promise.all(["t", "p", "never"].map((topic) => store.eraseDeleted(topic)));
    await store.reclaimed();
    expect(results.map(({ existed }) => existed)).toEqual([true, true, false]);
    expect([filesContaining(store.dir, MARKER), bodiesOf(store, "t"), bodiesOf(store, "p")]).toEqual([
      [],
      ["new"],
      ["new"],
    ]);
    expect(filesContaining(store.dir, "only deleted")).toHaveLength(1);
  });

  test("gives back over 80% of 64 KiB messages that lie between another topic's", async ({ skip }) => {
    const store = await interleaved({}, 200, 65_536);
    const before = allocatedBytes(store);
    const { bytes, reclaimed } = await store.deleteTopic("t", { erase: true });
    const { holesSupported, freedBytes } = (await reclaimed).erasure;
    skip(!holesSupported && !process.env.CI, "the file system cannot punch holes");
    expect((before - allocatedBytes(store)) / bytes).toBeGreaterThan(0.8);
    expect(freedBytes / (before - allocatedBytes(store))).toBeCloseTo(1, 1);
    expect(bodiesOf(await reopen(store), "kept")).toEqual(numbered("m", 200));
  });

  test("merges small neighbours to free their blocks, and drops leading files with nothing alive", async ({ skip }) => {
    const store = await storeWith(["t", "kept"], { commitLogFileSize: 2 ** 20 });
    const run = (count) =>
      store.appendBatch(Array.from({ length: count }, () => ({ topic: "t", body: Buffer.alloc(1024, MARKER) })));
    await run(2000);
    await fill(store, "kept", ["a"]);
    await run(2000);
    const { bytes, reclaimed } = await store.deleteTopic("t", { erase: true });
    const { holesSupported, freedBytes } = (await reclaimed).erasure;
    expect([store.stats().commitLog.minOffset, filesContaining(store.dir, MARKER)]).toEqual([2 * 2 ** 20, []]);
    const killed = await open(Stores.killedCopy(store));
    expect([bodiesOf(killed, "kept"), killed.recovery.warnings]).toEqual([["a"], []]);
    skip(!holesSupported && !process.env.CI, "the file system cannot punch holes");
    expect(freedBytes / bytes).toBeGreaterThan(0.95);
  });

  test("still erases where no hole can be punched, and says that no space came back", async () => {
    const real = systemDisk();
    const disk = Object.create(real);
    disk.open = (...given) => Object.assign(real.open(...given), { punchHole: async () => false });
    const store = await interleaved({ disk }, 20, 65_536);
    const { erasure } = await (await store.deleteTopic("t", { erase: true })).reclaimed;
    expect([erasure, filesContaining(store.dir, MARKER)]).toMatchObject([{ holesSupported: false, freedBytes: 0 }, []]);
  });

  test("keeps to its byte rate, shows its progress, and goes on after a restart", async () => {
    const clock = new SimulatedClock();
    let store = await interleaved({ clock, eraseBytesPerSecond: 2 ** 20 }, 64, 65_536);
    const { reclaimed } = await store.deleteTopic("t", { erase: true });
    await vi.waitFor(() => expect(store.stats().erasure.scannedBytes).toBeGreaterThan(0), { timeout: 60_000 });
    await new Promise((resolve) => setTimeout(resolve, 100));
    expect(store.stats().erasure).toMatchObject({ pendingTopics: 1, totalBytes: store.stats().commitLog.maxOffset });
    expect(store.stats().erasure.scannedBytes).toBeLessThan(2 ** 19);
    await store.close();
    await expect(reclaimed).rejects.toMatchObject(Stores.withCode("STORE_CLOSED"));
    store = await open(store.dir);
    await store.reclaimed();
    expect([filesContaining(store.dir, MARKER), bodiesOf(store, "kept")]).toEqual([[], numbered("m", 64)]);
  });

  test.each(["before", "after"])("reaches a damaged record that a repair sets aside %s it", async (when) => {
    let store = await storeWith(["t", "kept"]);
    const [, damaged] = await store.appendBatch([
      { topic: "kept", body: "a" },
      secret("t"),
      secret("t"),
      { topic: "kept", body: "b" },
    ]);
    await store.close();
    Stores.flipBit(...Stores.inLog(store.dir, Stores.offsetOf(damaged) + 45));
    if (when === "before") expect((await repairStore({ dir: store.dir })).savedFiles).toHaveLength(1);
    store = await open(store.dir);
    const { erasure } = await (await store.deleteTopic("t", { erase: true })).reclaimed;
    expect(erasure.damagedBytes > 0).toBe(when === "after");
    await store.close();
    if (when === "after") await repairStore({ dir: store.dir });
    expect([filesContaining(store.dir, MARKER), bodiesOf(await open(store.dir), "kept")]).toEqual([[], ["a", "b"]]);
  });
});
