import { join } from "node:path";
import fs from "fs-extra";
import { Bench } from "./harness/bench.js";
import { buildJava } from "./harness/java.js";
import { describeMachine } from "./harness/machine.js";
import { killAll } from "./harness/processes.js";
import { mergeResults, RESULTS_VERSION, updateDocs, writeReport } from "./report/report.js";
import { parseSettings } from "./settings.js";
import { SUITES } from "./suites/index.js";

async function measure(settings) {
  const java = settings.java === false ? undefined : buildJava(settings);
  if (settings.java && !java) throw new Error("--java needs java (11 or later) and mvn on the PATH.");
  fs.ensureDirSync(settings.dir);
  const dir = fs.realpathSync(fs.mkdtempSync(join(settings.dir, "jettison-bench-")));
  const cleanUp = () => killAll().then(() => fs.removeSync(dir));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.once(signal, () => cleanUp().then(() => process.exit(130)));

  const bench = new Bench(settings, java, dir);
  const peer = bench.stores.length > 1 ? { rocketmq: java.rocketmq, runtime: java.runtime } : undefined;
  const results = { version: RESULTS_VERSION, machine: describeMachine(dir), peer, suites: {} };
  for (const name of settings.suites) {
    console.error(name);
    const startMs = performance.now();
    try {
      const tables = bench.startSuite();
      await SUITES.get(name)(bench);
      results.suites[name] = { ...tables, settings, durationMs: performance.now() - startMs };
      console.error(`  took ${Math.round(results.suites[name].durationMs / 1000)} s`);
    } catch (error) {
      // A failed check voids its own suite, and leaves the others worth running.
      console.error(`The ${name} suite failed: ${error.message}`);
      process.exitCode = 1;
    }
  }
  await cleanUp();
  return results;
}

try {
  const settings = parseSettings(process.argv);
  const results = settings.from ? mergeResults(settings.from) : await measure(settings);
  console.log(await writeReport(results, settings.out));
  console.error(`Tables, JSON and charts are in ${settings.out}`);
  if (settings.updateDocs && !process.exitCode) await updateDocs(results);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
