// Where packing meets rebuilds, erasure, delays, send-backs and a full disk.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { handOverStore, verifyStore } from "../../src/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, filesUnder, fingerprintOf, flipBit, numbered, storeWith, withCode } from "../support/stores.js";

const ON = { compaction: true };
const fill = (store, topic, bodies, more) => store.appendBatch(bodies.map((body) => ({ topic, body, ...more })));
const large = (text, count, bytes = 400) => numbered(text.padEnd(bytes, "."), count);

test("a rebuild sees no lost messages between dead records that stayed and dead records that were packed away", async () => {
  const { store, afterKill } = await simulatedStore(["t", "kept"], ON);
  // Too little of the first file is dead to pack it.
  await fill(store, "t", ["stays"]);
  await fill(store, "kept", large("kept", 17));
  await fill(store, "t", large("goes", 30));
  const { reclaimed } = await store.purgeTopic("t");
  await fill(store, "t", ["alive"]);
  expect((await reclaimed).compaction.freedBytes).toBeGreaterThan(0);

  const next = await afterKill({}, (disk) => disk.removeTree("/store/consumequeue"));
  expect(next.store.read({ topic: "t", queueId: 0 })).toMatchObject({ minOffset: 31, damaged: [], messages: [{}] });
  expect((await verifyStore({ dir: "/store", disk: next.disk })).faults).toEqual([]);
});

test("a hand-over refuses damage that lies behind all that it erases, and leaves it for a repair", async () => {
  const store = await storeWith(["t", "kept"], ON);
  await fill(store, "t", large("goes", 8));
  await store.deleteTopic("t");
  await fill(store, "kept", ["victim", ...large("kept", 30)]);
  await store.compact();
  await store.close();
  const [first] = filesUnder(`${store.dir}/commitlog`).sort();
  expect(readFileSync(first).includes("JTSNPACK")).toBe(true);
  flipBit(first, readFileSync(first).indexOf("victim"));
  const before = fingerprintOf(store.dir);
  for (const dryRun of [true, false])
    await expect(handOverStore({ dir: store.dir, dryRun })).rejects.toMatchObject(withCode("STORE_CORRUPT"));
  expect(fingerprintOf(store.dir)).toEqual(before);
});

test("a topic's retention gives back the space of delayed messages that have come, and spares one that has not", async () => {
  const { store, wait, filesContaining } = await simulatedStore(["t", "kept"], { ...ON, delayLevelsMs: [100, 4000] });
  await fill(store, "kept", ["first"]);
  await fill(store, "t", ["late"], { delayLevel: 2 });
  await fill(store, "t", large("early", 10, 2000), { delayLevel: 1 });
  await wait(200);
  await fill(store, "kept", large("last", 1, 7000));
  await store.updateTopic("t", { retentionMs: 500 });
  await wait(2000);
  await store.reclaimed();
  expect(filesContaining("early...")).toEqual([]);
  await wait(1900);
  expect(bodiesOf(store, "t")).toEqual(["late"]);
});

test("copies that die just after their file was read are packed later, with no further removal", async () => {
  const { store, clock, quiet, filesContaining } = await simulatedStore(["t", "other", "kept"], ON);
  await fill(store, "kept", ["first"]);
  await fill(store, "t", large("waits", 6, 2000), { delayLevel: 18 });
  await fill(store, "kept", large("last", 1, 7000));
  for (const topic of ["other", "t"]) await store.deleteTopic(topic).then(({ reclaimed }) => reclaimed);
  expect(filesContaining("waits...")).not.toEqual([]);
  await clock.advance(600_000);
  await quiet();
  await store.reclaimed();
  expect(filesContaining("waits...")).toEqual([]);
});

test("an erasure overwrites its bytes before a packing that was waiting lets go of their file", async () => {
  const { store, disk } = await simulatedStore(["t", "erased", "kept"], ON);
  for (const round of numbered("", 4))
    for (const topic of ["kept", "t", "erased"]) await fill(store, topic, large(topic + round, 1, 2400));
  const leftBehind = [];
  let erasing;
  disk.watch(({ call, path }) => {
    if (call !== "rename" || !path.endsWith("packing")) return;
    erasing ??= store.deleteTopic("erased", { erase: true });
    const files = disk.list("/store/commitlog").map(({ name }) => disk.readFile(`/store/commitlog/${name}`));
    leftBehind.push(files.some((content) => /erased\d\.\./.test(content.toString("latin1"))));
  });
  await store.deleteTopic("t");
  await store.reclaimed();
  await erasing;
  await store.reclaimed();
  expect([leftBehind.length > 2, leftBehind.slice(1).includes(true)]).toEqual([true, false]);
});

test("once packing has resolved, no power cut brings the old file back, or has its records replayed", async () => {
  const { store, afterPowerLoss } = await simulatedStore(["t", "kept"]);
  await fill(store, "kept", ["first"]);
  await fill(store, "t", large("dead", 4));
  await store.deleteTopic("t").then(({ reclaimed }) => reclaimed);
  await store.compact();
  for (const start of Array.from({ length: 8 }, afterPowerLoss)) {
    const next = await start();
    expect([next.filesContaining("dead..."), next.store.recovery.replayedMessages]).toEqual([[], 0]);
    expect(bodiesOf(next.store, "kept")).toEqual(["first"]);
  }
});
