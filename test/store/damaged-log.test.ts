import { mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { repairStore, verifyStore } from "../../src/index.js";
import { segmentName } from "../../src/mapped/mapped-file-queue.js";
import { scratchDirectory } from "../os/mappers.js";
import * as Stores from "../support/stores.js";

const {
  bodiesOf,
  fill,
  flipBit,
  inLog,
  killedCopy,
  numbered,
  offsetOf,
  open,
  overwrite,
  queueFile,
  readAll,
  storeWith,
} = Stores;
const BODIES = numbered("m", 200);

async function filled(stop = "clean") {
  const store = await storeWith(["t"]);
  const offsets = (await fill(store, "t", BODIES)).map(offsetOf);
  const { maxOffset } = store.stats().commitLog;
  if (stop === "clean") await store.close();
  return { dir: stop === "clean" ? store.dir : killedCopy(store), offsets, maxOffset };
}

const atTheirOffsets = (store) =>
  readAll(store, "t").map(({ queueOffset, body }) => (`m${queueOffset}` === `${body}` ? `${body}` : "moved"));

describe.each(["clean", "kill"])("after a %s stop, damage in the middle of the log", (stop) => {
  const DAMAGE = {
    "a bit of a size": [
      ({ dir, offsets }) => flipBit(...inLog(dir, offsets[50] + 1)),
      (at, { offsets }) => at === offsets[50],
    ],
    "a bit of a body": [
      ({ dir, offsets }) => flipBit(...inLog(dir, offsets[50] + 89)),
      (at, { offsets }) => at === offsets[50],
    ],
    "a bit of a key": [
      ({ dir, offsets }) => flipBit(...inLog(dir, offsets[51] - 23)),
      (at, { offsets }) => at === offsets[50],
    ],
    "a zeroed page": [
      ({ dir }) => overwrite(...inLog(dir, 8192), Buffer.alloc(4096)),
      (at) => at >= 8192 && at < 12_288,
    ],
    "a short file": [({ dir }) => truncateSync(inLog(dir, 8192)[0], 10), (at) => at >= 8192 && at < 16_384],
    "a missing file": [({ dir }) => rmSync(inLog(dir, 8192)[0]), (at) => at >= 8192 && at < 16_384],
  };

  test.each(Object.keys(DAMAGE))("is never served, costs nothing else, and is found and repaired: %s", async (name) => {
    const [damage, isHit] = DAMAGE[name];
    const written = await filled(stop);
    const { dir, offsets } = written;
    damage(written);
    const lost = offsets.flatMap((at, index) => (isHit(at, written) ? [index] : []));
    const survivors = BODIES.filter((_, index) => !lost.includes(index));
    const [file, offset] = inLog(dir, offsets[lost[0]]);
    expect((await verifyStore({ dir })).faults[0]).toMatchObject({ kind: "log", file: relative(dir, file), offset });

    const logger = Stores.recordingLogger();
    let store = await open(dir, { logger });
    expect(store.read({ topic: "t", queueId: 0, max: 200 }).damaged).toEqual(lost);
    expect([atTheirOffsets(store), store.queryByKey({ topic: "t", key: `m${lost[0]}` })]).toEqual([survivors, []]);
    expect(logger.lines.filter(({ level }) => level === "error")).not.toEqual([]);
    await store.close();

    expect((await repairStore({ dir })).after).toMatchObject({ ok: true });
    store = await open(dir);
    expect([atTheirOffsets(store), (await store.append({ topic: "t", body: "x" })).queueOffset]).toEqual([
      survivors,
      200,
    ]);
  });
});

describe("the end of the log", () => {
  test("that is torn is cut, zeroed, kept aside and reported", async () => {
    const { dir, maxOffset } = await filled("kill");
    overwrite(...inLog(dir, maxOffset + 100), Buffer.from("half a record"));
    expect((await verifyStore({ dir })).faults).toMatchObject([
      { kind: "torn-tail", offset: inLog(dir, maxOffset)[1] },
    ]);
    const store = await open(dir);
    expect([store.recovery.tornTail, bodiesOf(store, "t")]).toMatchObject([
      { physicalOffset: maxOffset, bytes: 113 },
      BODIES,
    ]);
    expect(Stores.filesContaining(dir, "half a record")).toEqual([
      expect.stringContaining(store.recovery.tornTail.savedAs),
    ]);
  });

  test("that is lost takes back fences, offsets and index entries, so that new messages live", async () => {
    let store = await storeWith(["t", "u"]);
    await fill(store, "t", BODIES);
    await store.commitOffset({ topic: "t", group: "g", queueId: 0, offset: 200 });
    await Promise.all([store.deleteTopic("u"), store.createTopic("u", { queues: 1 })]);
    const kept = readAll(store, "t").filter(({ physicalOffset }) => physicalOffset < 24_576).length;
    await store.close();
    rmSync(inLog(store.dir, 24_576)[0]);
    expect((await verifyStore({ dir: store.dir })).faults).toMatchObject([{ kind: "log" }]);

    store = await open(store.dir);
    expect(store.recovery).toMatchObject({
      pulledBackOffsets: 1,
      warnings: [expect.stringContaining("damaged or missing")],
    });
    for (const topic of ["t", "u"]) await fill(store, topic, ["new"]);
    store = await open(killedCopy(store));
    expect([bodiesOf(store, "t"), bodiesOf(store, "u")]).toEqual([[...BODIES.slice(0, kept), "new"], ["new"]]);
    expect(store.committedOffset({ topic: "t", group: "g", queueId: 0 })).toBe(kept);
    expect((await verifyStore({ dir: store.dir })).faults).toEqual([]);
  });
});

describe("derived files", () => {
  const DAMAGE = {
    "a missing queue file": (dir) => rmSync(queueFile(dir, "t", 400)),
    "a missing last queue file": (dir) => rmSync(queueFile(dir, "t", 3800)),
    "a short queue file": (dir) => truncateSync(queueFile(dir, "t", 400), 30),
    "a missing topic directory": (dir) => rmSync(join(dir, "consumequeue/t"), { recursive: true }),
    "a zeroed queue file": (dir) => overwrite(queueFile(dir, "t", 400), 0, Buffer.alloc(200)),
    "a bit of an entry's offset": (dir) => flipBit(queueFile(dir, "t", 400), 27),
    "a bit of an entry's size": (dir) => flipBit(queueFile(dir, "t"), 11),
    "a short index file": (dir) => truncateSync(Stores.filesUnder(join(dir, "index"))[0], 50),
  };

  test.each(Object.keys(DAMAGE))("cost no message, and are found and repaired: %s", async (name) => {
    for (const repairs of [false, true]) {
      const { dir } = await filled();
      DAMAGE[name](dir);
      const before = Stores.fingerprintOf(dir);
      const preview = await repairStore({ dir, dryRun: true });
      expect(preview.before.faults[0].file).toMatch(
        name.includes("index") ? /^index\/\d+$/ : /^consumequeue\/t\/0\/\d+$/,
      );
      expect([preview.actions, Stores.fingerprintOf(dir)]).toEqual([[expect.stringContaining("Rebuild")], before]);
      if (repairs) expect((await repairStore({ dir })).after.ok).toBe(true);
      const store = await open(dir);
      expect([atTheirOffsets(store), store.queryByKey({ topic: "t", key: "m3" }).length]).toEqual([BODIES, 1]);
    }
  });

  test.each([
    ["an entry's tag code", (dir) => flipBit(queueFile(dir, "t"), 19)],
    ["an index slot", (dir) => flipBit(Stores.filesUnder(join(dir, "index"))[0], 43)],
    ["an index entry's hash", (dir) => flipBit(Stores.filesUnder(join(dir, "index"))[0], 40 + 64 + 20)],
  ])("that hide a message from a search are found and repaired: %s", async (_, damage) => {
    const { dir } = await filled();
    damage(dir);
    expect(await repairStore({ dir })).toMatchObject({ before: { ok: false }, after: { ok: true } });
  });
});

test("empty last segments and stray files are tolerated", async () => {
  const { dir } = await filled("kill");
  writeFileSync(inLog(dir, 32_768)[0], Buffer.alloc(8192));
  writeFileSync(inLog(dir, 40_960)[0], "");
  writeFileSync(queueFile(dir, "t", 4000), "");
  for (const parent of ["commitlog", "consumequeue", "consumequeue/t", "consumequeue/t/0", "index", "jettison/trash"]) {
    for (const name of [".DS_Store", segmentName(7)]) writeFileSync(join(dir, parent, name), "stray");
    mkdirSync(join(dir, parent, "lost+found"));
  }
  const store = await open(dir);
  await fill(store, "t", numbered("m", 200, 200));
  expect([bodiesOf(store, "t"), store.recovery.warnings]).toEqual([numbered("m", 400), []]);
  expect(readFileSync(join(dir, "commitlog/.DS_Store"), "utf8")).toBe("stray");
});

test.each([2 ** 32, 2 ** 45])("log offsets work across %d", async (boundary) => {
  const dir = scratchDirectory();
  mkdirSync(join(dir, "commitlog"));
  writeFileSync(inLog(dir, boundary - 8192)[0], Buffer.alloc(8192));
  const store = await open(dir);
  await Promise.all(["t", "gone"].map((name) => store.createTopic(name, { queues: 1 })));
  const results = await fill(store, "t", BODIES);
  await fill(store, "gone", ["s3cr3t"]);
  await (
    await store.deleteTopic("gone", { erase: true })
  ).reclaimed;
  expect([offsetOf(results[0]) < boundary, offsetOf(results[199]) > boundary]).toEqual([true, true]);
  const copy = killedCopy(store);
  rmSync(join(copy, "consumequeue"), { recursive: true });
  for (const each of [store, await open(copy)]) {
    expect([bodiesOf(each, "t"), each.queryByKey({ topic: "t", key: "m199" })[0].msgId]).toEqual([
      BODIES,
      results[199].msgId,
    ]);
  }
  expect(Stores.filesContaining(copy, "s3cr3t")).toEqual([]);
});

test("a sound store verifies with progress, and a repair of it changes nothing", async () => {
  const { dir, maxOffset } = await filled();
  const [before, progress] = [Stores.fingerprintOf(dir), []];
  const report = await verifyStore({ dir, onProgress: ({ doneBytes }) => progress.push(doneBytes) });
  expect([report, progress]).toMatchObject([
    { ok: true, records: 200, queues: 1, logBytes: maxOffset },
    [0, maxOffset],
  ]);
  expect([(await repairStore({ dir })).actions, Stores.fingerprintOf(dir)]).toEqual([[], before]);
});
