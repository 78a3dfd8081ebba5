import { join } from "node:path";
import { MappingPool } from "jettison-mq/mapped";
import { dirtyBytesOfMappings, HAS_PROC } from "../harness/machine.js";
import { jettisonSide } from "../harness/sides.js";
import { counted, DIRTYING_ATTEMPTS, openForDeletion, openPeer, requireRemoved, size, timeDeletion } from "./steps.js";

/** How long a holder keeps its file after the reply. */
const HOLD_MS = 5;
const USUAL = { queues: 8, topics: 10 };
/** Each case gets about the same time. These turn its size into a cost, counted in queues. */
const [TOPICS_PER_QUEUE, BYTES_PER_QUEUE] = [50, 512 * 1024];

function availableMappers(bench) {
  return ["libc", "mmap-io"].filter((mapper) => {
    try {
      return new MappingPool({ mapper });
    } catch (error) {
      bench.results.notes.push(`${mapper} was left out. ${error.message}`);
      return false;
    }
  });
}

export async function stages(bench) {
  const { settings } = bench;
  const sides = [...availableMappers(bench).map((name) => jettisonSide(settings, undefined, name, name)), bench.bare];
  bench.results.notes.push(`A holder keeps one file for ${HOLD_MS} ms after the reply.`);

  async function measure(axis, label, cost, start, remove) {
    const rounds = Math.min(settings.maxSamples, Math.max(settings.minSamples, Math.round(settings.stageWork / cost)));
    const samples = await bench.alternate({
      title: `Stages, ${label}`,
      sides,
      // A large case warms itself up within its first moments.
      warmUps: Math.floor(rounds / 5),
      rounds,
      start,
      async round(session, number) {
        const free = await remove(session, `free${number}`, {});
        if (session.side === bench.bare) return { free };
        await bench.settle();
        return { free, held: await remove(session, `held${number}`, { holdMs: HOLD_MS }) };
      },
    });
    for (const { name: side } of sides) {
      for (const [holder, timings] of [
        [false, samples.free[side]],
        [true, samples.held[side]],
      ]) {
        if (timings) bench.results.stages.push({ axis, label, side, holder, timings });
      }
    }
  }

  const measureDeletion = (axis, label, { queues, topics }) =>
    measure(
      axis,
      label,
      queues + topics / TOPICS_PER_QUEUE,
      (session) => openForDeletion(session, Math.max(1, topics - 1)),
      async (session, name, options) => {
        // An erasure competes with the other stages, so it is timed in a deletion of its own.
        const timings = await timeDeletion(session, { name, queues }, options);
        await bench.settle();
        const { erased } = await timeDeletion(session, { name: `${name}erased`, queues }, { ...options, erase: true });
        return { ...timings, erased };
      },
    );

  for (const queues of settings.stageQueues) {
    await measureDeletion("queue count", counted(queues, "queue"), { ...USUAL, queues });
  }
  for (const topics of settings.stageTopics) {
    await measureDeletion("topic count", counted(topics, "topic"), { ...USUAL, topics });
  }
  for (const sizeBytes of settings.stageFileSizes) {
    const start = async (session) => ({ peer: await openPeer(session, { flush: "async" }) });
    const remove = (session, name, options) => timeFileRemoval(session, join(session.dir, name), sizeBytes, options);
    await measure("file size", size(sizeBytes), sizeBytes / BYTES_PER_QUEUE, start, remove);
  }
}

async function timeFileRemoval(session, path, sizeBytes, options) {
  const { peer } = session;
  for (let attempt = 1; ; attempt++) {
    await peer.call("fillFile", { path, sizeBytes });
    // The kernel may begin to write a large file back while it is still being filled.
    const isDirty = !HAS_PROC || dirtyBytesOfMappings(peer.pid, path)[0] >= sizeBytes / 2;
    const timings = await peer.call("destroyFile", options);
    requireRemoved(session, [path]);
    if (isDirty) return timings;
    if (attempt === DIRTYING_ATTEMPTS)
      throw new Error(`The kernel will not keep half of ${size(sizeBytes)} dirty. Use smaller files.`);
  }
}
