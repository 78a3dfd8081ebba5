import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { adopt, checkErased, checkRecovery, checkStore } from "./check.js";
import { Ledger } from "./ledger.js";
import { DERIVED_FILES } from "./machine.js";
import { openStore, Random } from "./product.js";

const CHILD = fileURLToPath(new URL("loaded-child.js", import.meta.url));
const DELIVERY_DEADLINE_MS = 30_000;

const SMALL = {
  commitLogFileSize: 256 * 1024,
  consumeQueueFileSize: 2000,
  indexSlots: 64,
  indexEntries: 2000,
  delayLevelsMs: [20, 60],
};

/** A store on a real file system, the processes that are killed on it, and what their clients know. */
export class RealStore {
  ledger = new Ledger();

  constructor({ dir, scratch, flush, seed }) {
    this.options = { ...SMALL, dir, flush };
    this.ledgerPath = join(scratch, "ledger");
    this.random = new Random(seed);
  }

  /** Starts a process, and kills it at a random moment within `withinMs` of its saying "opening" or "open". */
  async runAndKill({ after, withinMs, lostPower = false }) {
    const { options, ledgerPath, random } = this;
    const settings = { options, ledgerPath, tick: this.ledger.tick, seed: random.below(2 ** 31) };
    const child = spawn(process.execPath, [CHILD, JSON.stringify(settings)]);
    let [said, errors] = ["", ""];
    child.stderr.on("data", (text) => (errors += text));
    const ended = once(child, "close");
    const ready = new Promise((resolve) => {
      child.stdout.on("data", (text) => (said += text).includes(`${after}\n`) && resolve());
    });
    await Promise.race([ended, ready.then(() => setTimeout(random.below(withinMs)))]);
    child.kill("SIGKILL");
    const [code, signal] = await ended;
    assert.equal(signal, "SIGKILL", `the process ended by itself, with ${signal ?? code}: ${errors}`);

    const wholeLines = readFileSync(ledgerPath, "utf8").split("\n").slice(0, -1);
    for (const line of wholeLines) this.ledger.replay(JSON.parse(line));
    this.ledger = this.ledger.afterCrash({ lostPower });
  }

  /** Opens the store and checks it. `isLast` also waits for the delayed messages. */
  async check({ isLast = false } = {}) {
    const { options, ledger } = this;
    const store = await openStore(options);
    try {
      checkRecovery(store);
      const check = (settledFromMs) => checkStore(store, ledger, { options, nowMs: Date.now(), settledFromMs });
      const verdict = check();
      adopt(ledger, verdict);
      await store.reclaimed();
      checkErased(verdict, () => filesUnder(options.dir));
      if (isLast) await eventually(() => check(Date.now()));
    } finally {
      await store.close();
    }
  }

  get acknowledged() {
    return [...this.ledger.calls.values()].filter(({ kind, msgId }) => kind === "append" && msgId).length;
  }
}

/** Kills processes on one store, some while they recover, and returns the number of messages that they stored. */
export async function killRepeatedly({ kills, flush, seed }) {
  const scratch = mkdtempSync(join(tmpdir(), "jettison-kill-"));
  const store = new RealStore({ dir: join(scratch, "store"), scratch, flush, seed });
  const { random, options } = store;
  let isChecked = true;
  try {
    for (let kill = 1; kill <= kills; kill++) {
      const inRecovery = !isChecked && random.chance(0.5);
      await store.runAndKill(inRecovery ? { after: "opening", withinMs: 80 } : { after: "open", withinMs: 250 });
      if (random.chance(0.15)) {
        for (const name of DERIVED_FILES) rmSync(join(options.dir, name), { recursive: true, force: true });
      }
      // A check closes the store cleanly. Without one, the next process is the one that recovers.
      isChecked = !isChecked || kill === kills || random.chance(0.4);
      if (isChecked) await store.check({ isLast: kill === kills });
    }
  } catch (error) {
    throw new Error(`With seed ${seed} and ${flush} flush (the store is kept in ${scratch}): ${error.message}`, {
      cause: error,
    });
  }
  rmSync(scratch, { recursive: true });
  return store.acknowledged;
}

async function eventually(check) {
  for (const deadline = Date.now() + DELIVERY_DEADLINE_MS; ; await setTimeout(100)) {
    try {
      return check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

function* filesUnder(directory) {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    const path = join(directory, entry.name);
    if (entry.isDirectory()) yield* filesUnder(path);
    else yield [path, readFileSync(path)];
  }
}
