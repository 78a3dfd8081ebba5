import assert from "node:assert/strict";
import { append, create } from "./scenarios.js";

const CODES = ["EIO", "ENOSPC", "EACCES"];

/**
 * Runs `work` again and again, each time on a copy of a stopped machine, with the next of its disk calls failing.
 * `arrive` brings the copy to where the work begins. Returns the number of calls.
 */
export async function failEveryCall(stopped, { arrive, work }, seed) {
  for (let skip = 0; ; skip++) {
    const machine = stopped.after("kill");
    await arrive?.(machine);
    const code = CODES[(seed + skip) % CODES.length];
    let [calls, failed] = [0, undefined];
    const when = (operation) => calls++ === skip && Boolean((failed = operation));
    const lift = machine.inject({ code, when });
    try {
      await work(machine);
      lift();
      if (failed === undefined) return skip;
      await checkAfterFailure(machine, seed + skip);
    } catch (error) {
      const where = `With ${code} in call ${skip + 1}, ${failed?.call} ${failed?.path}`;
      throw new Error(`${where}: ${error.message}`, { cause: error });
    }
  }
}

async function checkAfterFailure(machine, turn) {
  const isOpen = machine.store !== undefined && !machine.workload.isClosed;
  if (isOpen) machine.check();
  const survivor = isOpen && machine.store.stats().health !== "failed";
  if (survivor && turn % 2 === 0) {
    // A store that does not call itself failed must be back to normal, and finish what the fault held up.
    machine.diskMayFail = false;
    await machine.run([create("X_A"), append("X_A")]);
    await machine.settle();
  }
  if (turn % 4 >= 2) {
    // The same page cache, as after a restart without a reboot.
    if (isOpen) await machine.run([{ do: "close" }]);
    machine = await machine.after("kill").recover();
    await machine.run([create("X_A"), append("X_A")]);
  }
  await machine.after("power cut").recover({ settle: true });
}

/** A start that fails must say why with a code, and let go of the store. */
export async function openOrRefuse(machine) {
  const error = await machine.open().then(
    () => undefined,
    (error) => error,
  );
  if (error === undefined) return;
  assert(["IO_ERROR", "DISK_FULL", "STORE_FAILED"].includes(error.code), error.stack);
  await machine.open();
}
