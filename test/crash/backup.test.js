import { expect, test } from "vitest";
import { crashesDuring, proveAll } from "./harness/crash-points.js";
import { DIR, Machine } from "./harness/machine.js";
import { markedIds } from "./harness/messages.js";
import { openStore, Random, restoreStore } from "./harness/product.js";
import { append, create } from "./harness/scenarios.js";

const [BACKUP, RESTORED] = ["/backups/first", "/data/restored"];
const SHARE = Number(process.env.BACKUP_CRASH_SHARE ?? 0.2);

/** A is to be deleted, and X_A to be kept. With async flush, none of their messages need be durable yet. */
function prepared(options) {
  const messages = Array.from({ length: 8 }, (_, at) => ({ ...append(at % 2 ? "A" : "X_A"), sizeBytes: 1200 }));
  return Machine.prepared({ flush: "async", ...options }, { seed: 1 }, [create("A"), create("X_A"), ...messages]);
}

const idsIn = (store, topic) =>
  store.topicInfo(topic) && store.read({ topic, queueId: 0 }).messages.map(({ body }) => markedIds(body)[0]);

const restore = (machine, removalsFrom = DIR) => {
  const { disk, clock } = machine;
  return machine.drive(() => restoreStore({ from: BACKUP, dir: RESTORED, removalsFrom, disk, clock }));
};

async function contentsOf(machine) {
  const { disk, clock } = machine;
  const store = await machine.drive(() => openStore({ dir: RESTORED, readOnly: true, disk, clock }));
  const contents = { A: idsIn(store, "A"), B: idsIn(store, "X_A") };
  await store.close();
  return contents;
}

async function backedUpAndDeleted() {
  const machine = await prepared();
  const expected = { A: undefined, B: idsIn(machine.store, "X_A") };
  await machine.drive(() => machine.store.backup(BACKUP));
  await machine.run([{ do: "delete", topics: ["A"] }, { do: "close" }]);
  return { machine: machine.after("power cut"), expected };
}

test("a crash during a backup, beside an erasure and packing, leaves a whole backup or a refused one", async () => {
  const machine = await prepared({ compaction: true });
  const [A, B] = ["A", "X_A"].map((topic) => idsIn(machine.store, topic));
  machine.store.holdQueueFile({ topic: "X_A", queueId: 0 });
  const work = async () => {
    const backup = machine.store.backup(BACKUP);
    while (machine.disk.list(`${BACKUP}/log`).length === 0) await machine.clock.nextTurn();
    await machine.run([{ do: "delete", topics: ["A"], erase: true }]);
    await machine.drive(() => backup);
  };
  const crashes = await crashesDuring(machine, work, { share: SHARE, random: new Random(1) });
  const outcomes = [];
  for (const { machine: crashed } of crashes) {
    const error = await restore(crashed).then(
      () => undefined,
      (refusal) => refusal,
    );
    outcomes.push(error?.code);
    if (error) expect(error.message).toContain("not finished");
    else expect(await contentsOf(crashed)).toEqual({ A: undefined, B });
  }
  expect([A.length, outcomes[0], outcomes.at(-1)]).toEqual([4, "BACKUP_INVALID", undefined]);
  await proveAll(
    crashes.filter((_, at) => at % 4 === 0),
    1,
  );
});

test("a power cut from the manifest's first byte on leaves no backup that lacks something, and loses none of the store's log", async () => {
  const machine = await prepared();
  const { maxOffset } = machine.store.stats().commitLog;
  const images = [];
  machine.disk.watch(({ path }) => {
    if (images.length > 0 || path.includes("jettison-backup")) images.push(machine.after("power cut"));
  });
  await machine.drive(() => machine.store.backup(BACKUP));
  const last = Array.from({ length: 6 }, () => machine.after("power cut"));
  for (const image of [...images, ...last]) {
    const { disk, clock } = image;
    const checked = restoreStore({ from: BACKUP, dir: RESTORED, dryRun: true, disk, clock });
    await (last.includes(image) ? checked : checked.catch((error) => expect(error.message).toContain("not finished")));
  }
  for (const image of last) expect((await image.open()).store.stats().commitLog.maxOffset).toBe(maxOffset);
});

test("a crash during a restore leaves the whole store or none, and the restore can be run again", async () => {
  const { machine, expected } = await backedUpAndDeleted();
  const crashes = await crashesDuring(machine, () => restore(machine), { share: SHARE, random: new Random(1) });
  expect(crashes.length).toBeGreaterThan(30);
  for (const [at, { where, machine: crashed }] of crashes.entries()) {
    const isWhole = await contentsOf(crashed).then(
      () => true,
      (error) => void expect(error.code, where).toBe("STORE_NOT_FOUND"),
    );
    if (at === crashes.length - 1) expect(isWhole).toBe(true);
    if (!isWhole && at % 4 !== 0) continue;
    if (!isWhole) await restore(crashed);
    expect(await contentsOf(crashed), where).toEqual(expected);
    const left = [...crashed.files(RESTORED)].flatMap(([, content]) => markedIds(content));
    expect(new Set(left), where).toEqual(new Set(expected.B));
  }
});

test("a backup that fills the disk takes itself away, and the store goes on", async () => {
  const machine = await prepared();
  const { disk, store } = machine;
  await machine.run([{ do: "flush" }]);
  store.holdQueueFile({ topic: "A", queueId: 0 });
  const codes = [];
  for (let blocks = 0; codes.at(-1) !== "done"; blocks++) {
    disk.capacityBytes = disk.usedBytes + 4096 * blocks;
    codes.push(
      await machine.drive(() =>
        store.backup(BACKUP).then(
          () => "done",
          ({ code }) => code,
        ),
      ),
    );
    if (codes.at(-1) !== "done") expect([...machine.files(BACKUP)]).toEqual([]);
  }
  expect([codes.length > 8, new Set(codes)]).toEqual([true, new Set(["DISK_FULL", "done"])]);
  disk.capacityBytes = 2 ** 40;
  await machine.run([append("X_A")]);
  machine.check();
  await restore(machine);
});

test("a restore that meets a full disk or an error gives up, leaves no store, and can be run again", async () => {
  const { machine: start, expected } = await backedUpAndDeleted();
  const trial = start.after("kill");
  await restore(trial);
  const codes = new Set();
  for (let skip = 0; skip < trial.disk.operations; skip += Math.round(5 / SHARE)) {
    const machine = start.after("kill");
    const lift = machine.inject({ code: skip % 2 ? "EIO" : "ENOSPC", skip, times: Infinity, when: isWrite });
    const code = await restore(machine).then(
      () => "done",
      (error) => error.code,
    );
    codes.add(code);
    lift();
    if (code === "done") {
      expect(await contentsOf(machine)).toEqual(expected);
      break;
    }
    await expect(contentsOf(machine)).rejects.toMatchObject({ code: "STORE_NOT_FOUND" });
    await restore(machine);
    expect(await contentsOf(machine)).toEqual(expected);
  }
  expect([...codes].filter((code) => code !== "STORE_FAILED").sort()).toEqual(["DISK_FULL", "IO_ERROR", "done"]);
});

function isWrite({ call }) {
  return ["write", "reserve", "makeDirectory", "sync"].includes(call);
}
