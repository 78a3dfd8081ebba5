import { join } from "node:path";
import fs from "fs-extra";
import { openStore } from "jettison-mq";
import { allocatedBytes } from "../harness/machine.js";
import { size } from "./steps.js";

const MAX_ERASED_BYTES = 64 * 1024 * 1024;
const KEPT_BODY = Buffer.alloc(128, 1);

/** A body's size, and how many of the erased topic's messages lie between two of the other's. */
const LAYOUTS = [
  [65_536, 1],
  [1024, 1],
  [1024, 16],
  [1024, 256],
];

async function returnedPercent(dir, bodyBytes, runLength, totalBytes) {
  const store = await openStore({ dir, flush: "async" });
  try {
    for (const topic of ["erased", "kept"]) await store.createTopic(topic, { queues: 1 });
    const run = Array(runLength).fill({ topic: "erased", body: Buffer.alloc(bodyBytes, 1) });
    const runs = Math.ceil(totalBytes / (bodyBytes * runLength));
    for (let count = 0; count < runs; count++) await store.appendBatch([{ topic: "kept", body: KEPT_BODY }, ...run]);
    await store.flush();

    const before = allocatedBytes(join(dir, "commitlog"));
    const { bytes, reclaimed } = await store.deleteTopic("erased", { erase: true });
    await reclaimed;
    const { messages } = store.read({ topic: "kept", queueId: 0, max: runs });
    if (messages.filter(({ body }) => body.equals(KEPT_BODY)).length !== runs)
      throw new Error("Erasure cost messages.");
    return (100 * (before - allocatedBytes(join(dir, "commitlog")))) / bytes;
  } finally {
    await store.close();
    await fs.remove(dir);
  }
}

export async function eraseSpace(bench) {
  const totalBytes = Math.min(bench.settings.eraseSize, MAX_ERASED_BYTES);
  for (const [bodyBytes, runLength] of LAYOUTS) {
    const layout = runLength === 1 ? "interleaved" : `in runs of ${runLength}`;
    const percent = await returnedPercent(join(bench.dir, "erase-space"), bodyBytes, runLength, totalBytes);
    bench.row(`Space that erasure returns without compaction, ${size(bodyBytes)} ${layout}`, "%", {
      jettison: [percent],
    });
  }
}
