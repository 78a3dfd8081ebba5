import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { liveThroughFullDisk, NEEDS } from "./harness/full-disk.js";
import { mountPoint } from "./harness/mounts.js";
import { openStore, SimulatedDisk } from "./harness/product.js";

const CHILD = fileURLToPath(new URL("harness/full-disk-child.js", import.meta.url));

describe.each(["sync", "async"])("a full disk refuses writes alone, and only while it is full (%s flush)", (flush) => {
  test.each(Object.keys(NEEDS))("when %s needs the space", async (need) => {
    const disk = new SimulatedDisk();
    const volume = {
      open: (options) => openStore({ ...options, dir: "/store", disk }),
      fill: () => (disk.capacityBytes = disk.usedBytes),
      free: () => (disk.capacityBytes = 2 ** 30),
    };
    await liveThroughFullDisk(volume, need, flush);
    expect(disk.violations).toEqual([]);
  });

  test.for(["tmpfs", "ext4"])("on a real %s, whichever file needs the space", (kind, context) => {
    const volume = mountPoint(context);
    volume.setUpOrSkip(() => {
      if (kind === "tmpfs") return volume.mount("-t", "tmpfs", "-o", "size=16m", "tmpfs");
      volume.mount("-o", "loop", volume.makeExt4("24M"));
    });
    const child = spawnSync(process.execPath, [CHILD, volume.path, flush], { encoding: "utf8", timeout: 110_000 });
    expect({ status: child.status, signal: child.signal }, child.stdout + child.stderr).toEqual({
      status: 0,
      signal: null,
    });
    expect(child.stdout.trim().split("\n")).toEqual(Object.keys(NEEDS));
  });
});
