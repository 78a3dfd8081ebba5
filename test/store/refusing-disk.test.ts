import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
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
