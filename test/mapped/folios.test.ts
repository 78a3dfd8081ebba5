import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { libc } from "../../src/os/libc.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { mountPoint } from "../crash/harness/mounts.js";
import { scratchDirectory } from "../os/mappers.js";
import { filesUnder, open } from "../support/stores.js";

const MIB = 2 ** 20;

function diskWithPagesOf(pageBytes) {
  const actual = libc().pageBytes;
  libc().pageBytes = pageBytes;
  const disk = systemDisk();
  libc().pageBytes = actual;
  return disk;
}

test.for([
  [4096, 2 * MIB],
  [16_384, 32 * MIB],
  [65_536, 128 * MIB],
])("with pages of %i bytes, a store reserves whole pages, and whole folios of %i", async ([page, folio], { skip }) => {
  skip(process.platform !== "linux", "folios are Linux's");
  const sizes = { commitLogFileSize: 2 ** 30, consumeQueueFileSize: 6e6, indexEntries: 2e7 };
  const store = await open(scratchDirectory(), { disk: diskWithPagesOf(page), ...sizes });
  await store.createTopic("orders", { queues: 1 });
  await store.append({ topic: "orders", body: "paid", keys: ["k"] });
  const reservedIn = (folder) => statSync(filesUnder(join(store.dir, folder))[0]).blocks * 512;
  expect(reservedIn("consumequeue")).toBeGreaterThanOrEqual(page);
  expect(reservedIn("consumequeue")).toBeLessThan(MIB);
  expect(Math.min(reservedIn("commitlog"), reservedIn("index"))).toBeGreaterThanOrEqual(folio);
});

test("on a full ext4 disk, MappedFile.write into a large folio gives an error and no signal", (context) => {
  const volume = mountPoint(context);
  volume.setUpOrSkip(() => volume.mount("-o", "loop", volume.makeExt4("48M")));
  const program = `
    import { spawnSync } from "node:child_process";
    import { readFileSync, rmSync, writeFileSync } from "node:fs";
    import { MappedFile, MappingPool } from "jettison-mq/mapped";
    const volume = process.argv[1];
    const file = new MappedFile(new MappingPool(), { path: volume + "/file", sizeBytes: 32 * ${MIB}, mode: "create" });
    // Reading the holes in order caches them in large folios. Then a few blocks are all that is left.
    readFileSync(file.path);
    writeFileSync(volume + "/few", Buffer.alloc(16_384, 1));
    for (const name of ["a", "b"]) {
      spawnSync("dd", ["if=/dev/zero", "of=" + volume + "/" + name, "bs=4k"]);
      spawnSync("sync", ["-f", volume]);
    }
    rmSync(volume + "/few");
    spawnSync("sync", ["-f", volume]);
    try {
      file.write(25 * ${MIB}, Buffer.from("x"));
    } catch (error) {
      console.log(error.code);
    }`;
  const child = spawnSync(process.execPath, ["--input-type=module", "-e", program, volume.path], { encoding: "utf8" });
  expect({ signal: child.signal, output: child.stdout + child.stderr }).toEqual({ signal: null, output: "ENOSPC\n" });
});
