// Appends on a full disk, after a sequential read has cached a large folio that reaches into a hole.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { openStore, verifyStore } from "jettison-mq";
import koffi from "koffi";

const MADV_DONTNEED = 4;
const [volume, kind] = process.argv.slice(2);
const options = { dir: `${volume}/store`, commitLogFileSize: 2 ** 24, flush: "async" };
const file = `${options.dir}/${kind === "log" ? "commitlog" : "consumequeue/kept/0"}/${"0".repeat(20)}`;
const append = (topic, count, body = "x") => store.appendBatch(Array.from({ length: count }, () => ({ topic, body })));

/** As memory pressure and then a backup or a check would. */
async function evictAndRead() {
  const mapping = readFileSync("/proc/self/maps", "utf8")
    .split("\n")
    .find((line) => line.endsWith(file));
  const [start, end] =
    mapping
      ?.split(" ")[0]
      .split("-")
      .map((digits) => BigInt(`0x${digits}`)) ?? [];
  if (mapping) koffi.load("libc.so.6").func("int madvise(uintptr_t, size_t, int)")(start, end - start, MADV_DONTNEED);
  spawnSync("dd", [`if=${file}`, "iflag=nocache", "count=0"]);
  if (kind === "log") spawnSync("dd", [`if=${file}`, "of=/dev/null", "bs=1M"]);
  else await verifyStore({ dir: options.dir });
}

function fillDisk() {
  for (const name of ["a", "b"]) {
    spawnSync("dd", ["if=/dev/zero", `of=${volume}/${name}`, "bs=4k"]);
    spawnSync("sync", ["-f", volume]);
  }
}

let store = await openStore(options);
for (const topic of ["kept", "other"]) await store.createTopic(topic, { queues: 1 });
if (kind === "log") {
  await append("other", 40, Buffer.alloc(65_536, 1));
  await append("kept", 1);
  await (
    await store.deleteTopic("other", { erase: true })
  ).reclaimed;
  await store.flush();
  fillDisk();
  await evictAndRead();
} else {
  await append("kept", 17_300);
  await store.close();
  await evictAndRead();
  store = await openStore(options);
  await append("other", 1);
  fillDisk();
}
console.log(
  await append("kept", 1).then(
    () => "stored",
    (error) => error.code,
  ),
);
await store.close();
