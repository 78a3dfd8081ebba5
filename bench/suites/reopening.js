import { join } from "node:path";
import fs from "fs-extra";
import { median } from "../harness/statistics.js";
import { timed } from "../peers/serve.js";
import { counted, fill, openPeer, size, spreadOver, verify } from "./steps.js";

const GIB = 1024 ** 3;
const BODY_BYTES = 1024;
/** A little over what either store adds to a body, so that the log comes just short of the size asked for. */
const RECORD_OVERHEAD_BYTES = 128;
const ASYNC = { flush: "async" };

/** A new process, which has loaded its code by opening an empty store. Gives the time of opening the real one. */
async function reopen({ side, dir }, scratch, batch) {
  const peer = await openPeer({ side, dir: scratch }, ASYNC);
  const { ms } = await peer.call("open", side.openRequest(dir, ASYNC));
  await verify(peer, batch);
  await peer.stop();
  return ms;
}

export async function recovery(bench) {
  const recoveryMs = new Map();
  for (const logBytes of bench.settings.recoverySizes) {
    const title = `Recovery after kill -9 with ${size(logBytes)} of log`;
    const count = Math.floor(logBytes / (BODY_BYTES + RECORD_OVERHEAD_BYTES));
    const { ms } = await bench.alternate({
      title,
      sides: bench.stores,
      warmUps: 0,
      rounds: bench.settings.slowRounds,
      async round({ side, dir }) {
        const store = { side, dir: join(dir, "store") };
        const writer = await openPeer(store, ASYNC);
        const batch = await fill(writer, { name: "load", queues: 4, bodyBytes: BODY_BYTES, count });
        await writer.kill("SIGKILL");
        const ms = await reopen(store, join(dir, "scratch"), batch);
        await fs.emptyDir(dir);
        return { ms };
      },
    });
    bench.row(title, "ms", ms, { target: logBytes === GIB ? 5 : undefined });
    recoveryMs.set(logBytes, median(ms.jettison));
  }
  const [least, most] = [Math.min(...recoveryMs.keys()), Math.max(...recoveryMs.keys())];
  if (most === least) return;
  const workload = `Recovery: ${size(most)} of log against ${size(least)}`;
  bench.bound(workload, "times", recoveryMs.get(most) / recoveryMs.get(least), 1.5);
}

export async function scale(bench) {
  const { scaleQueues } = bench.settings;
  const queues = counted(scaleQueues, "queue");
  const { create, open } = await bench.alternate({
    title: queues,
    sides: [bench.jettison],
    warmUps: 0,
    rounds: 1,
    async round({ side, dir }) {
      const store = { side, dir: join(dir, "store") };
      const writer = await openPeer(store, ASYNC);
      let batch;
      const create = await timed(
        async () => (batch = await fill(writer, { name: "wide", ...spreadOver(scaleQueues) })),
      );
      await writer.call("close");
      await writer.stop();
      return { create, open: await reopen(store, join(dir, "scratch"), batch) };
    },
  });
  bench.row(`Create ${queues}, with a message in each`, "ms", create);
  bench.row(`Reopen a store of ${queues}`, "ms", open);
  bench.bound(`Reopening ${queues} against creating them`, "times", open.jettison[0] / create.jettison[0], 0.1);
  bench.results.notes.push("RocketMQ is not run: it keeps a mapping and a descriptor for every queue.");
}
