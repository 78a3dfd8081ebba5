// Runs in a process of its own, since the fault it looks for is a SIGBUS.
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { liveThroughFullDisk } from "./full-disk.js";
import { openStore } from "./product.js";

const [path, flush, ...needs] = process.argv.slice(2);
const [dir, ballast] = [join(path, "store"), join(path, "ballast")];

const volume = {
  open: (options) => openStore({ ...options, dir }),
  fill() {
    try {
      for (;;) appendFileSync(ballast, Buffer.alloc(2 ** 20));
    } catch (error) {
      if (error.code !== "ENOSPC") throw error;
    }
  },
  free: () => rmSync(ballast),
};

for (const need of needs) {
  console.log(need);
  await liveThroughFullDisk(volume, need, flush);
  rmSync(dir, { recursive: true });
}
