import { mkdirSync, readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { exportRemovals, openStore, repairStore } from "../../src/index.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { scratchDirectory } from "../os/mappers.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered, SMALL, storeWith } from "../support/stores.js";
import { DEAD_LETTERS, interleaved, KEPT, SECRET, withBackups } from "./support.js";

const refusal = (text) => ({ code: "REMOVALS_MISMATCH", message: expect.stringContaining(text) });
const KEY = { topic: "t", key: "person" };

async function backedUp(options) {
  const machine = await interleaved(options);
  await machine.store.backup("/backup");
  return machine;
}

/** Makes the journal long enough to be written afresh, which is when it forgets. */
async function outgrowJournal({ store, wait, disk }, count = 1) {
  const { catalog } = EmbeddedStore.roomsOf(store);
  const filler = { kind: "purge", topic: "filler", timeMs: 1, queues: 0, messages: 0, bytes: 0 };
  const bytes = Math.max(300_000, 2 * disk.stat("/store/jettison/journal").sizeBytes);
  const changes = Array.from({ length: count }, () => ({ ...filler, caller: "x".repeat(bytes / count) }));
  await catalog.line.run(() => catalog.commit(changes));
  await wait(1100);
}

test("removals come from a store that has lost its log, a newer backup, or an export in any line ending", async () => {
  const { store, disk, clock, restore, holding, write } = await backedUp();
  await store.eraseByKey(KEY);
  await store.backup("/newer");
  expect(await exportRemovals({ dir: "/store", to: "/export", disk, clock })).toMatchObject({ file: "/export" });
  expect([holding("/newer", "person"), disk.readFile("/export").includes("person")]).toEqual([[], false]);
  write("/mailed", `\uFEFF${disk.readFile("/export").toString().replaceAll("\n", " \r\n\r\n")}`);
  await store.close();
  await disk.removeTree("/store/commitlog");
  for (const source of ["/store", "/newer", "/export", "/mailed"]) {
    const { dir, report } = await restore(source);
    expect([holding(dir), report.warnings, report.applied.keyErasures]).toEqual([[], [], 1]);
  }
});

test("an export replaces an earlier export, and no other file", async () => {
  const { disk, clock, restore, write } = await backedUp();
  const exportTo = (to, dir = "/store") => exportRemovals({ dir, to, disk, clock });
  write("/export.tmp", "mine");
  // A device or a pipe looks like this.
  write("/empty", "");
  await exportTo("/export");
  await exportTo("/export", "/backup");
  expect(disk.readFile("/export.tmp")?.toString()).toBe("mine");
  for (const to of [
    "/store/jettison/journal",
    "/store/commitlog/new",
    "/store",
    "/backup/removals",
    "/empty",
    "/no/dir",
  ])
    await expect(exportTo(to), to).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  await expect(exportTo("/export", "/nowhere")).rejects.toMatchObject({ code: "STORE_NOT_FOUND" });
  await expect(restore("/store/jettison/journal")).rejects.toMatchObject(refusal("is no export"));
});

test("an export is replaced only by removals that have all of its own, unless it is damaged", async () => {
  const { store, disk, clock, restore, write } = await backedUp();
  const exportFrom = (dir) => exportRemovals({ dir, to: "/export", disk, clock });
  await store.deleteTopic("t");
  await exportFrom("/store");
  const saved = disk.readFile("/export");
  await openStore({ dir: "/other", disk, clock });
  for (const dir of ["/other", "/backup", (await restore(undefined)).dir])
    await expect(exportFrom(dir), dir).rejects.toMatchObject(refusal("would be lost"));
  expect([disk.readFile("/export"), disk.list("/").filter(({ name }) => name.includes("draft"))]).toEqual([saved, []]);
  await exportFrom((await restore("/export")).dir);
  write("/export", "damage", 100);
  await exportFrom("/store");
});

test("a power cut or a full disk during an export leaves the earlier one or the new one", async () => {
  const { store, disk, clock, afterPowerLoss, quiet } = await backedUp();
  const save = () => exportRemovals({ dir: "/store", to: "/export", disk, clock });
  await save();
  const earlier = disk.readFile("/export");
  await store.deleteTopic("t");
  await quiet();
  disk.fail({ code: "ENOSPC", when: ({ call, path }) => call === "write" && path.startsWith("/export"), times: 1 });
  await expect(save()).rejects.toMatchObject({ code: "DISK_FULL" });
  const images = [];
  disk.watch(({ path }) => void (path.startsWith("/store") || images.push(afterPowerLoss(), afterPowerLoss())));
  await save();
  const last = Array.from({ length: 4 }, afterPowerLoss);
  const contentsIn = (starts) => Promise.all(starts.map(async (start) => (await start()).disk.readFile("/export")));
  const [during, after] = [await contentsIn([...images]), await contentsIn(last)];
  expect([new Set(during.map(String)).add(String(after[0])), after]).toEqual([
    new Set([earlier, disk.readFile("/export")].map(String)),
    last.map(() => disk.readFile("/export")),
  ]);
});

test("exports take turns, and go where a link points", async () => {
  const [{ dir }, far, link] = [
    await storeWith(["t"]),
    join(scratchDirectory(), "disk"),
    join(scratchDirectory(), "l"),
  ];
  symlinkSync(join(far, "removals"), link);
  await expect(exportRemovals({ dir, to: link })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  mkdirSync(far);
  await Promise.all([1, 2, 3].map(() => exportRemovals({ dir, to: link })));
  expect([readlinkSync(link), readdirSync(far)]).toEqual([join(far, "removals"), ["removals"]]);
});

test("removals that are no newer than the backup do not silence the warning", async () => {
  const { store, disk, clock, wait, restore } = await interleaved();
  await store.backup("/older");
  await exportRemovals({ dir: "/store", to: "/export", disk, clock });
  await wait(100);
  await store.backup("/backup");
  for (const source of ["/backup", "/backup/removals", "/older", "/export"])
    expect((await restore(source)).report.warnings, source).toEqual([expect.stringContaining("no newer than")]);
  await wait(100);
  await exportRemovals({ dir: "/store", to: "/export", disk, clock });
  expect((await restore("/export")).report.warnings).toEqual([]);
});

test("a purge that a broker had missed spares the newer messages in the restored store too", async () => {
  const { store, restore, holding } = await interleaved();
  const below = store.stats().commitLog.maxOffset;
  await fill(store, "t", ["newer"]);
  await store.backup("/backup");
  await EmbeddedStore.roomsOf(store).purger.purgeTopic("t", {}, { below });
  const { restored, dir } = await restore("/store");
  expect([bodiesOf(store, "t"), bodiesOf(restored, "t"), holding(dir)]).toEqual([["newer"], ["newer"], []]);
});

test("a topic that was deleted and made again since stays deleted, and one that has expired since stays empty", async () => {
  const { store, wait, restore, holding } = await backedUp();
  await store.deleteTopic("t");
  await store.createTopic("t");
  await store.updateTopic("kept", { retentionMs: 100 });
  await wait(1100);
  const { restored, dir } = await restore("/store");
  expect([restored.topicInfo("t"), restored.topicInfo("kept").messages]).toEqual([undefined, 0]);
  expect([holding(dir), holding(dir, KEPT[5])]).toEqual([[], []]);
});

test("the warning that deleted data may return is passed on by a store that was restored without removals", async () => {
  const { restore } = await backedUp();
  const { report } = await restore((await restore(undefined)).dir);
  expect(report.warnings).toEqual([expect.stringContaining("itself restored without")]);
});

describe("a grace time", () => {
  test("that began after the backup goes on, and can still be taken back", async () => {
    const { store, wait, restore } = await backedUp();
    await store.deleteTopic("t", { graceMs: 60_000, erase: true });
    const { restored, report } = await restore("/store");
    await wait(5100);
    expect([report.hidden, restored.topicInfo("t"), bodiesOf(restored, DEAD_LETTERS)]).toEqual([
      ["t"],
      undefined,
      ["letter"],
    ]);
    expect(restored.history()).toEqual(store.history());
    await restored.restoreTopic("t");
    expect([bodiesOf(restored, "t").length, bodiesOf(restored, DEAD_LETTERS).length]).toEqual([41, 2]);
  });

  test.each([
    ["is taken back", ({ store }) => store.restoreTopic("t"), 41],
    ["ends", ({ wait }) => wait(3100), undefined],
  ])("that %s after the backup is so in the restored store", async (_, then, messages) => {
    const machine = await interleaved();
    await machine.store.deleteTopic("t", { graceMs: 2000 });
    await machine.store.backup("/backup");
    await then(machine);
    const { restored } = await machine.restore("/store");
    expect(restored.history().filter(({ grace }) => grace)).toEqual([]);
    await machine.wait(5100);
    expect(restored.topicInfo("t")?.messages).toBe(messages);
  });
});

describe("a key that was erased", () => {
  test("after its messages had expired takes all of its topic that could not be searched", async () => {
    const { store, wait, flood, restore, holding } = await backedUp({ retentionBytes: 16_384 });
    await wait(5100);
    await flood();
    await wait(1100);
    expect(await store.eraseByKey(KEY)).toMatchObject({ messages: 0, copies: 0 });
    const { restored, dir, report } = await restore("/store");
    expect([holding(dir), bodiesOf(restored, "kept"), bodiesOf(restored, DEAD_LETTERS)]).toEqual([
      [],
      KEPT,
      ["letter"],
    ]);
    expect(report.warnings).toEqual([expect.stringContaining('A key of "t"')]);
  });

  test("after its delayed message had been delivered, had expired and was erased is not delivered again", async () => {
    const { store, wait, restore, holding } = await backedUp();
    await store.updateTopic("t", { retentionMs: 100 });
    await wait(7000);
    await (
      await store.eraseDeleted("t")
    ).reclaimed;
    await store.eraseByKey(KEY);
    const { dir, report } = await restore("/store");
    expect(holding(dir)).toEqual([]);
    expect(report.warnings).toContainEqual(expect.stringMatching(/"t" have expired.*delayed messages/));
  });

  test("after its parked retry had been delivered, had expired and was packed away is not delivered again", async () => {
    const { store, wait, restore, holding } = withBackups(await simulatedStore(["t", "%RETRY%g"]));
    const retry = { topic: "%RETRY%g", body: SECRET.repeat(300), keys: "person", properties: { RETRY_TOPIC: "t" } };
    await fill(store, "t", ["keeps-the-log-file"]);
    await store.updateTopic(retry.topic, { retentionMs: 100 });
    await store.append({ ...retry, delayLevel: 1 });
    await store.backup("/backup");
    await wait(3100);
    await store.compact();
    expect(await store.eraseByKey(KEY)).toMatchObject({ messages: 0, copies: 0 });
    expect(holding((await restore("/store")).dir)).toEqual([]);
  });

  const damage = ({ write }) => write("/store/commitlog/00000000000000008192", "damage".repeat(150), 100);
  test.each([
    ["damaged", damage],
    ["repaired", (machine) => (damage(machine), repairStore({ dir: "/store", disk: machine.disk }))],
    ["cut", ({ disk, filesUnder }) => disk.unlink(filesUnder("/store/commitlog").sort().at(-1))],
  ])("after the log was %s takes what the backup still has of it", async (_, harm) => {
    const machine = await backedUp();
    const { disk, clock } = machine;
    await machine.store.close();
    await harm(machine);
    const store = await openStore({ dir: "/store", disk, clock, ...SMALL });
    await machine.flood(store);
    expect((await store.eraseByKey(KEY)).messages).toBeLessThan(40);
    const { restored, dir } = await machine.restore("/store");
    expect([machine.holding(dir), bodiesOf(restored, "kept")]).toEqual([[], KEPT]);
  });
});

describe("what the journal forgets", () => {
  async function forgotten(beforeForgetting = () => {}) {
    const machine = await backedUp();
    const { store, flood } = machine;
    await store.eraseByKey(KEY);
    await flood();
    await store.purgeTopic(DEAD_LETTERS, { erase: true });
    await (
      await store.purgeTopic("kept", { erase: true })
    ).reclaimed;
    beforeForgetting(machine);
    await outgrowJournal(machine);
    return machine;
  }
  const remembered = ({ store }) => EmbeddedStore.roomsOf(store).catalog.ledger.keyErasures.all.length;

  test("is still applied, also by way of an export and of a restored store, and no start reads it", async () => {
    const machine = await forgotten();
    const { store, disk, clock, restore, holding } = machine;
    expect(remembered(machine)).toBe(0);
    await store.backup("/newer");
    await exportRemovals({ dir: "/store", to: "/export", disk, clock });
    const { dir } = await restore("/store", "/newer");
    for (const source of ["/store", "/export", dir]) expect(holding((await restore(source)).dir)).toEqual([]);
    await store.close();
    disk.fail({ code: "EIO", times: Infinity, when: ({ path }) => path.endsWith("/removals") });
    await (await openStore({ dir: "/store", disk, clock })).close();
  });

  test("includes the oldest history", async () => {
    const machine = await backedUp();
    await machine.store.deleteTopic("t");
    await outgrowJournal(machine, 50_000);
    expect(machine.store.history({ topic: "t" })).toEqual([]);
    const { restored, dir } = await machine.restore("/store");
    expect([restored.topicInfo("t"), machine.holding(dir)]).toEqual([undefined, []]);
  });

  test("leaves a gap if its file is lost, but only for the backups from before", async () => {
    const { store, disk, restore } = await forgotten();
    await disk.unlink("/store/jettison/removals");
    await expect(restore("/store")).rejects.toMatchObject(refusal("have a gap"));
    await store.backup("/newer");
    await restore("/store", "/newer");
  });

  test("stays in an export that is replaced after that file is lost", async () => {
    const { disk, clock, restore, holding } = await forgotten();
    await exportRemovals({ dir: "/store", to: "/export", disk, clock });
    await disk.unlink("/store/jettison/removals");
    await exportRemovals({ dir: "/store", to: "/export", disk, clock });
    expect(holding((await restore("/export")).dir)).toEqual([]);
  });

  test("stays in the journal while the disk refuses that file", async () => {
    const when = ({ call, path }) => call === "write" && path.endsWith("/removals");
    const machine = await forgotten(({ disk }) => disk.fail({ code: "ENOSPC", when, times: 1 }));
    expect(remembered(machine)).toBe(1);
    await outgrowJournal(machine);
    expect(remembered(machine)).toBe(0);
    expect(machine.holding((await machine.restore("/store")).dir)).toEqual([]);
  });

  test("survives a power cut at any disk operation", async () => {
    const images = [];
    await forgotten(({ disk, afterPowerLoss }) =>
      disk.watch(({ call, path }) => {
        if (/^(sync|rename)/.test(call) && /jettison(\/removals|\/journal.tmp)?$/.test(path))
          images.push(afterPowerLoss());
      }),
    );
    expect(images.length).toBeGreaterThan(6);
    for (const start of images) {
      const { restore, holding } = withBackups(await start());
      expect(holding((await restore("/store")).dir)).toEqual([]);
    }
  });
});

describe("removals are refused", () => {
  test("if they are another store's, or older than the backup", async () => {
    const { store, disk, clock, restore } = await backedUp();
    await openStore({ dir: "/other", disk, clock });
    await expect(restore("/other")).rejects.toMatchObject(refusal("another store"));
    await store.deleteTopic("t");
    await store.backup("/newer");
    await expect(restore("/backup", "/newer")).rejects.toMatchObject(refusal("older than the backup"));
  });

  test("if their store was restored from an earlier backup, and has reused the offsets", async () => {
    const { store, flood, restore } = await backedUp();
    const { restored, dir } = await restore("/store");
    await flood();
    await store.backup("/newer");
    await restored.eraseByKey(KEY);
    await restored.backup("/branch");
    await expect(restore(dir, "/newer")).rejects.toMatchObject(refusal("another way"));
    await expect(restore("/store", "/branch")).rejects.toMatchObject(refusal("another way"));
    expect(bodiesOf((await restore(dir)).restored, "t")).toEqual([]);
  });

  test("if they are those of a copy of the directory that has made other removals", async () => {
    const { store, disk, filesUnder, write, restore, clock } = withBackups(await simulatedStore(["t", "u"]));
    await store.close();
    for (const path of filesUnder("/store")) {
      disk.makeDirectory(`/copy${path}`.replace(/\/[^/]*$/, ""));
      write(`/copy${path}`, disk.readFile(path));
    }
    const [one, other] = await Promise.all(["/store", "/copy/store"].map((dir) => openStore({ dir, disk, clock })));
    await fill(one, "t", numbered(SECRET, 3));
    await Promise.all([one.deleteTopic("u"), other.deleteTopic("t")]);
    await one.backup("/backup");
    await expect(restore("/copy/store")).rejects.toMatchObject(refusal("another way"));
  });

  test("if the journal has lost a change, before a repair and after it", async () => {
    const { store, disk, restore, write } = await backedUp();
    await store.deleteTopic("t");
    await store.close();
    for (const path of ["/store/jettison/journal", "/store/jettison/journal.bak"])
      write(path, "x", disk.readFile(path).indexOf('"delete"'));
    await expect(restore("/store")).rejects.toMatchObject(refusal("have a gap"));
    await repairStore({ dir: "/store", disk });
    await expect(restore("/store")).rejects.toMatchObject(refusal("have a gap"));
  });
});
