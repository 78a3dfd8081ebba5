import { cpSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import { openStore } from "../../src/index.js";
import { systemClock } from "../../src/os/clock.js";
import { simulatedStore } from "../support/simulated.js";
import * as Stores from "../support/stores.js";

const { fill, inLog, numbered, offsetOf, open, SMALL, storeWith } = Stores;
const audit = async (store, topic = "t") => (await store.audit({ topic })).stores[0];
const placesOf = (rows) => [...new Set(rows.map(({ place }) => place))];
const erased = async (removal) => (await removal).reclaimed;
const padded = { properties: { pad: ".".repeat(400) } };

test("finds messages in packed files, and none once packing has dropped them", async () => {
  const { store } = await simulatedStore(["t", "first", "kept"]);
  for (const body of numbered("m", 12))
    for (const topic of ["t", "first", "kept"]) await fill(store, topic, [body], padded);
  await store.deleteTopic("first");
  await store.compact();
  await erased(store.deleteTopic("t"));
  const { left } = await audit(store);
  expect(placesOf(left)).toEqual(["packed-log", "key-index"]);
  expect(left.reduce((sum, { kind, count }) => sum + (kind === "messages" ? count : 0), 0)).toBe(12);
  await store.compact();
  expect(await audit(store)).toMatchObject({ clean: true });
});

test("finds records in half-written files and stray copies, wherever chunks end", async () => {
  const store = await storeWith(["t"], { commitLogFileSize: 2 ** 20 });
  await store.appendBatch([50_000, 300_000, 81_000, 10].map((size) => ({ topic: "t", body: Buffer.alloc(size, 1) })));
  const log = readFileSync(inLog(store.dir, 0)[0]);
  await erased(store.deleteTopic("t", { erase: true }));
  writeFileSync(join(store.dir, "commitlog/backup.old"), log);
  writeFileSync(
    join(store.dir, "jettison/packing"),
    Buffer.concat([Buffer.alloc(2 ** 17 - 6, 7), log.subarray(0, 400_000)]),
  );
  expect((await audit(store)).left).toMatchObject([
    { place: "other-files", file: "jettison/packing", count: 2 },
    { place: "other-files", file: "commitlog/backup.old", count: 4 },
  ]);
});

test("a stray copy that ends within a record is in doubt", async () => {
  const store = await storeWith(["t"]);
  await fill(store, "t", ["body".repeat(100)]);
  const start = readFileSync(inLog(store.dir, 0)[0]).subarray(0, 300);
  await erased(store.deleteTopic("t", { erase: true }));
  writeFileSync(join(store.dir, "commitlog/cut.old"), start);
  expect(await audit(store)).toMatchObject({ clean: false, doubts: [{ file: "commitlog/cut.old" }] });
});

test("so are bytes beyond the log's end after a clean stop, and behind a file's closing blank", async () => {
  const store = await storeWith(["t", "kept"]);
  await fill(store, "kept", numbered("k".repeat(3000), 3));
  await erased(store.deleteTopic("t", { erase: true }));
  const { maxOffset } = store.stats().commitLog;
  await store.close();
  const filesInDoubt = async () =>
    (await audit(await open(store.dir, { readOnly: true }))).doubts.map(({ file }) => file);
  expect(await filesInDoubt()).toEqual([]);
  for (const offset of [8000, maxOffset + 40]) Stores.overwrite(...inLog(store.dir, offset), Buffer.from("stale"));
  expect(await filesInDoubt()).toEqual(["commitlog/00000000000000000000", "commitlog/00000000000000016384"]);
});

test("erasure zeroes what lies behind a closing blank, and keeps the file's time", async () => {
  const first = await storeWith(["t", "kept"]);
  await fill(first, "kept", numbered("k".repeat(3000), 3));
  await first.close();
  const [path, position] = inLog(first.dir, 8000);
  Stores.overwrite(path, position, Buffer.from("stale"));
  const modifiedMs = statSync(path).mtimeMs;
  const store = await open(first.dir);
  await erased(store.deleteTopic("t"));
  expect((await audit(store)).doubts).toMatchObject([{ file: "commitlog/00000000000000000000" }]);
  await erased(store.eraseDeleted("t"));
  expect(Stores.filesContaining(store.dir, "stale")).toEqual([]);
  expect(await audit(store)).toMatchObject({ clean: true });
  expect(Stores.bodiesOf(store, "kept")).toHaveLength(3);
  expect(Math.abs(statSync(path).mtimeMs - modifiedMs)).toBeLessThan(1);
});

test("a torn tail is in doubt, and so is its copy, until the topic is erased", async () => {
  const first = await storeWith(["t", "kept"]);
  await fill(first, "kept", ["stays"]);
  await erased(first.deleteTopic("t", { erase: true }));
  const dir = Stores.killedCopy(first);
  Stores.overwrite(...inLog(dir, first.stats().commitLog.maxOffset + 40), Buffer.from("part of a body"));
  expect(await audit(await open(dir, { readOnly: true }))).toMatchObject({ clean: false, doubts: [{ place: "log" }] });
  const store = await open(dir);
  expect(await audit(store)).toMatchObject({ clean: false, doubts: [{ place: "salvage" }] });
  await erased(store.eraseDeleted("t"));
  expect((await audit(store)).clean).toBe(true);

  await store.createTopic("t");
  await fill(store, "t", ["cut"]);
  cpSync(join(dir, "commitlog"), join(dir, "jettison/salvage/log-0-9"), { recursive: true });
  expect((await audit(store)).left).toMatchObject([{ place: "salvage", kind: "messages", count: 1 }]);
});

test("damage, and files in the trash, are never clean", async () => {
  const store = await storeWith(["t", "kept"]);
  const [damaged] = await fill(store, "kept", ["one", "two"]);
  await erased(store.deleteTopic("t", { erase: true }));
  mkdirSync(join(store.dir, "jettison/trash/77"));
  Stores.flipBit(...inLog(store.dir, offsetOf(damaged) + 90));
  const { clean, doubts } = await audit(store);
  expect([clean, placesOf(doubts)]).toEqual([false, ["log", "key-index", "trash"]]);
});

test.each(["/commitlog", "/index", "/jettison", "/consumequeue"])("nor is %s if it cannot be read", async (part) => {
  const { store, disk } = await simulatedStore(["t"]);
  await fill(store, "t", ["one"]);
  const lift = disk.fail({
    code: "EIO",
    times: Infinity,
    when: ({ call, path }) => call === "read" && path.includes(part),
  });
  const { clean, doubts } = await audit(store);
  lift();
  expect([clean, doubts[0].problem, (await audit(store)).clean]).toEqual([false, expect.stringContaining("EIO"), true]);
});

test("hashes that have outlasted their log files are in doubt until the topic is erased, and not after", async () => {
  const { store, wait } = await simulatedStore(["t", "kept"], { indexEntries: 1000, retentionBytes: 8192 });
  const flood = () => fill(store, "kept", numbered("k", 40), padded).then(() => wait(2000));
  await fill(store, "t", ["expired"]);
  await erased(store.deleteTopic("t"));
  await flood();
  expect(await audit(store)).toMatchObject({ left: [], doubts: [{ place: "key-index" }] });
  await erased(store.eraseDeleted("t"));
  await flood();
  expect((await audit(store)).clean).toBe(true);
});

test("a read-only store changes nothing, and sees what was written and deleted since it was opened", async () => {
  const store = await storeWith(["t"]);
  const reader = await open(store.dir, { readOnly: true });
  await fill(store, "t", numbered("m", 30), padded);
  await erased(store.purgeTopic("t"));
  await store.close();
  const before = Stores.fingerprintOf(store.dir);
  const { left } = await audit(reader);
  expect(left.reduce((sum, { kind, count }) => sum + (kind === "messages" ? count : 0), 0)).toBe(30);
  expect(Stores.fingerprintOf(store.dir)).toEqual(before);
});

test("a read-only store does not take a batch for erased that is only journaled", async () => {
  const { store, disk } = await simulatedStore(["kept", "t"]);
  for (const topic of ["kept", "t"]) await fill(store, topic, ["one"]);
  const clock = new SimulatedClock();
  let image;
  disk.reached = (step) => step === "erase-journaled" && (image = disk.afterKill({ clock }));
  await erased(store.deleteTopic("t", { erase: true }));
  const reader = await openStore({ dir: "/store", ...SMALL, disk: image, clock, readOnly: true });
  expect((await audit(reader)).left).toContainEqual(expect.objectContaining({ kind: "messages", count: 1 }));
});

test("gives way to other work, bounds its report, and ends when the store closes", async () => {
  let [monotonicMs, turns] = [0, 0];
  const clock = {
    ...systemClock,
    monotonicMs: () => ++monotonicMs / 4,
    nextTurn: () => systemClock.nextTurn().then(() => void turns++),
  };
  const store = await storeWith(["t"], { clock, commitLogFileSize: 2 ** 23, flush: "async" });
  const [{ msgId }] = await store.appendBatch(
    numbered("", 200).map(() => ({ topic: "t", body: Buffer.alloc(20_000) })),
  );
  const record = readFileSync(inLog(store.dir, offsetOf({ msgId }))[0]).subarray(0, 20_200);
  await erased(store.deleteTopic("t"));
  turns = 0;
  await audit(store);
  expect(turns).toBeGreaterThan(10);

  for (const name of numbered("copy-", 1100)) writeFileSync(join(store.dir, "jettison", name), record);
  const { left } = await audit(store);
  expect([left.length, left.find(({ file }) => file === "*").count]).toEqual([1002, 100]);
  const outcome = audit(store).catch((error) => error);
  await store.close();
  expect(await outcome).toMatchObject({ code: "STORE_CLOSED" });
});
