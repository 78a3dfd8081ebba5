import { dirname, join } from "node:path";
import fs from "fs-extra";
import { SUITES } from "../suites/index.js";
import { markdown } from "./tables.js";

export const RESULTS_VERSION = 1;

const DOCS_PAGE = join(import.meta.dirname, "../../docs/performance.md");
const RESULTS_SECTION = /(<!-- results -->)[^]*(<!-- end of results -->)/;

/** Joins runs of different suites. They must come from one machine, since one line describes them all. */
export function mergeResults(paths) {
  const runs = paths.map((path) => {
    const run = fs.readJsonSync(path);
    if (run?.version !== RESULTS_VERSION) throw new Error(`${path} is not a results.json of this benchmark's version.`);
    return run;
  });
  if (new Set(runs.map(({ machine }) => JSON.stringify(machine))).size > 1) {
    throw new Error("These results come from different machines or file systems. Report them one by one.");
  }
  const all = Object.assign({}, ...runs.map(({ suites }) => suites));
  const suites = Object.fromEntries([...SUITES.keys()].filter((name) => all[name]).map((name) => [name, all[name]]));
  return { ...runs[0], peer: runs.find(({ peer }) => peer)?.peer, suites };
}

/** Writes the charts, and gives the Markdown that shows them and the tables on a page in `directory`. */
async function illustrate(results, directory, chartFolder) {
  const { drawCharts } = await import("./charts.js");
  const links = new Map();
  for (const [name, description, image] of drawCharts(results)) {
    const path = join(chartFolder, `${name}.svg`);
    await fs.outputFile(join(directory, path), image);
    links.set(name, `![${description}](${path})`);
  }
  return markdown(results, (name) => links.get(name));
}

/** Writes results.json, results.md and the charts. Gives the tables, for the terminal. */
export async function writeReport(results, directory) {
  await fs.outputJson(join(directory, "results.json"), results);
  await fs.outputFile(join(directory, "results.md"), `${await illustrate(results, directory, ".")}\n`);
  return markdown(results);
}

export async function updateDocs(results, page = DOCS_PAGE) {
  const text = await fs.readFile(page, "utf8");
  if (!RESULTS_SECTION.test(text)) throw new Error(`${page} has lost the two comments that mark its results.`);
  const section = await illustrate(results, dirname(page), "charts");
  await fs.writeFile(
    page,
    text.replace(RESULTS_SECTION, (_, start, end) => `${start}\n\n${section}\n\n${end}`),
  );
}
