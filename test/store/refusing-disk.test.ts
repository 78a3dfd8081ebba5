import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/index.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { SimulatedClock, SimulatedDisk } from "../../src/testing/index.js";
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
