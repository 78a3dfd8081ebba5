import { join } from "node:path";
import { allocatedBytes } from "../harness/machine.js";
import { median } from "../harness/statistics.js";
import { newBatch } from "../peers/batch.js";
import { fill, openPeer, perSecond, size } from "./steps.js";

const READS = 3;

/** The rate at which the second topic is read, once its pages are mapped. */
async function readKept(peer, batch) {
  const rates = [];
  for (let count = 0; count <= READS; count++) {
    const { ms, sound } = await peer.call("read", { ...batch, firstSlot: 1, wholeBodies: count === 0 });
    if (sound !== batch.count / 2) throw new Error(`Of ${batch.count / 2} kept messages, ${sound} were read.`);
    if (count > 0) rates.push(perSecond({ count: sound }, ms));
  }
  return median(rates);
}

async function deleteOneOfTwo({ peer, dir }, fields) {
  const logBytes = () => allocatedBytes(join(dir, "commitlog"));
  const empty = logBytes();
  const batch = await fill(peer, fields);
  await peer.call("flush");
  const unpacked = await readKept(peer, batch);
  const { reclaimed, bytes } = await peer.call("deleteTopics", { ...batch, topics: 1 });
  // Going by what stays leaves out the blocks that were reserved ahead of the writer, which come back too.
  const percent = 100 - (100 * (logBytes() - empty - bytes)) / bytes;
  const packed = await readKept(peer, batch);
  await peer.call("deleteTopics", batch);
  return { ms: reclaimed, bytes, percent, packed, unpacked };
}

export async function packing(bench) {
  for (const bodyBytes of bench.settings.bodySizes) {
    const shape = newBatch({ topics: 2, bodyBytes, count: 2 * bench.settings.sends });
    const what = `${size(bodyBytes)} interleaved`;
    // Jettison has the first turn, and the kept topic is as large as the deleted one.
    let liveBytes;
    const { ms, percent, packed, unpacked } = await bench.alternate({
      title: `Pack ${what}`,
      sides: [bench.jettison, bench.bare],
      start: async (session) => ({ peer: await openPeer(session, { flush: "async", compaction: true }) }),
      async round(session, number) {
        if (session.side === bench.bare) return session.peer.call("copyFile", { sizeBytes: liveBytes });
        const measured = await deleteOneOfTwo(session, { ...shape, name: `load${number}` });
        liveBytes = measured.bytes;
        return measured;
      },
    });
    bench.row(`Space that packing returns, ${what}`, "%", percent);
    bench.row(`Delete one of two topics, ${what}, until it is packed`, "ms", ms);
    bench.bound(`Packing ${what}: space that stays`, "%", Math.max(0, 100 - median(percent.jettison)), 5);
    bench.bound(
      `Packing ${what}: time against copying the live bytes`,
      "times",
      median(ms.jettison) / median(ms.bare),
      2,
    );
    const slowdown = median(unpacked.jettison) / median(packed.jettison);
    bench.bound(`Reading ${what}: time when packed against before`, "times", slowdown, 1.11);
  }
}
