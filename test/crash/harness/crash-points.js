import { DERIVED_FILES, Machine } from "./machine.js";
import { TOPICS } from "./messages.js";
import { append, create } from "./scenarios.js";

/** A crash before one of these leaves what a crash before the next call leaves. */
const READS = new Set(["list", "stat", "readFile", "read", "space", "map", "tryLock"]);

/** A machine on which the scenario's steps come next. */
export async function stage({ options, disk, setup, whileStopped }, flush, seed) {
  const machine = await Machine.prepared({ ...options, flush }, { ...disk, seed }, setup);
  if (whileStopped === undefined) return machine;
  await machine.run([{ do: "close" }]);
  const stopped = machine.after("kill");
  await whileStopped(stopped);
  return stopped.recover();
}

/** Runs the work, and gives the machine that would start after a crash at each of its disk operations. */
export async function crashesDuring(machine, work, { share = 1, random } = {}) {
  const crashes = [];
  const note = (where, crash) => crashes.push({ where: `${crash} ${where}`, machine: machine.after(crash) });
  const stop = machine.disk.watch(({ number, call, path, completing }) => {
    if (machine.disk.crashed || READS.has(call) || (share < 1 && !random.chance(share))) return;
    const where = `at operation ${number}, before ${completing ? "the end of " : ""}${call} ${path}`;
    note(where, random?.chance(0.2) ? "kill" : "power cut");
  });
  await work();
  stop();
  note("at the end", "power cut");
  return crashes;
}

/** Recovers and checks. Then, by turns, goes on in one of the ways that show a fault which recovery only hid. */
export async function prove({ where, machine }, turn) {
  try {
    if (turn % 4 === 0) await machine.remove(DERIVED_FILES);
    await machine.recover({ settle: turn % 2 === 1 });
    if (turn % 4 !== 2) return 1;
    await machine.run(TOPICS.slice(0, 2).flatMap((topic) => [create(topic), append(topic)]));
    const next = machine.after("power cut");
    if (turn % 8 === 2) await next.remove(DERIVED_FILES);
    await next.recover({ settle: true });
    return 2;
  } catch (error) {
    throw new Error(`After a ${where} (turn ${turn}): ${error.message}`, { cause: error });
  }
}

export async function proveAll(crashes, seed) {
  for (const [index, crash] of crashes.entries()) await prove(crash, seed + index);
}
