import { setTimeout as sleep } from "node:timers/promises";
import { median } from "../harness/statistics.js";
import { newBatch } from "../peers/batch.js";
import { counted, fill, fillForDeletion, openPeer, requireDeleted, size, spreadOver, verify } from "./steps.js";

/** Filling a store that syncs goes fastest with many appends in flight. */
const FILLING_WRITERS = 1024;
const ERASED_BODY_BYTES = 4096;

/** Appends to another topic, a millisecond apart, for as long as `work` takes. */
async function probe(session, work) {
  const { peer, bystander } = session;
  await peer.call("startProbe", bystander);
  await work();
  const result = await peer.call("stopProbe");
  await verify(peer, { ...bystander, count: result.count });
  bystander.first += result.count;
  return result;
}

async function measure(bench, { what, flush, sides, doomed, erase, compaction }) {
  const title = `Appends with ${flush} flush while ${what}`;
  const idle = () => sleep(bench.settings.idleMs);
  const samples = await bench.alternate({
    title,
    sides,
    warmUps: 0,
    rounds: bench.settings.slowRounds,
    async start(session) {
      const [peer, bystander] = [
        await openPeer(session, { flush, manyNewQueues: true, compaction }),
        newBatch({ name: "bystander" }),
      ];
      await peer.call("createTopics", bystander);
      await probe({ peer, bystander }, idle);
      return { peer, bystander };
    },
    async round(session, number) {
      const before = await probe(session, idle);
      const fields = { ...doomed, name: `doomed${number}`, writers: FILLING_WRITERS };
      const filled = await (erase || compaction ? fill : fillForDeletion)(session.peer, fields);
      // Packing has work only where other messages stay.
      const batch = compaction ? { ...filled, topics: 1 } : filled;
      const during = await probe(session, () => session.peer.call("deleteTopics", { ...batch, erase }));
      requireDeleted(session, batch);
      return { idle: before.p99Ms, during: during.p99Ms, stall: during.stallMs };
    },
  });
  bench.row(`${title}, p99`, "ms", samples.during);
  bench.row(`Appends with ${flush} flush just before ${what}, p99`, "ms", samples.idle);
  bench.bound(
    `${title}: p99 against idle`,
    "times",
    median(samples.during.jettison) / median(samples.idle.jettison),
    2,
  );
  bench.bound(`${title}: longest event-loop stall`, "ms", Math.max(...samples.stall.jettison), 10);
}

export async function interference(bench) {
  const { manyQueues, eraseSize } = bench.settings;
  for (const flush of ["sync", "async"]) {
    const what = `${counted(manyQueues, "queue")} are reclaimed`;
    await measure(bench, { what, flush, sides: bench.stores, doomed: spreadOver(manyQueues) });
  }
  const doomed = { queues: 8, bodyBytes: ERASED_BODY_BYTES, count: eraseSize / ERASED_BODY_BYTES };
  const what = `${size(eraseSize)} is erased`;
  await measure(bench, { what, flush: "sync", sides: [bench.jettison], doomed, erase: true });
  const halves = { topics: 2, queues: 4, bodyBytes: 1024, count: eraseSize / 4096 };
  const packed = `${size(eraseSize / 4)} is packed to half`;
  await measure(bench, { what: packed, flush: "sync", sides: [bench.jettison], doomed: halves, compaction: true });
}
