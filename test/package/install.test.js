import fs from "fs-extra";
import { execFile } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const INSTALL_TIMEOUT_MS = 400_000;
const SKIP_REASON = "It needs the npm registry and git. Set CI=true to run it.";

/** What `npm test` adds to the environment would point the inner npm at this checkout. */
const OUTER_NPM = /^(npm_(package|lifecycle)_|npm_config_(local_)?prefix$|INIT_CWD$|NAMESRV_ADDR$)/;
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !OUTER_NPM.test(name)));

const PROGRAM = `
import { openStore } from "jettison-mq";
import { MappedFile } from "jettison-mq/mapped";
import { SimulatedDisk } from "jettison-mq/testing";

const store = await openStore({ dir: "data" });
for (const topic of ["by-library", "by-command", "kept"]) {
  await store.createTopic(topic);
  await store.append({ topic, body: "paid" });
}
const { messages } = await store.deleteTopic("by-library");
await store.close();
console.log(messages, typeof MappedFile, typeof SimulatedDisk);
`;

async function run(cwd, program, ...words) {
  return (await promisify(execFile)(program, words, { cwd, env })).stdout;
}

describe("installed outside the checkout", { timeout: INSTALL_TIMEOUT_MS }, () => {
  let work;
  let source;

  // Packing builds, so it is done in a copy: other tests are running the checkout's dist/.
  beforeAll(async () => {
    if (!process.env.CI) return;
    work = await fs.mkdtemp(join(tmpdir(), "jettison-package-"));
    source = join(work, "source");
    const files = await run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
    for (const file of files.split("\0")) {
      if (file !== "" && fs.existsSync(join(ROOT, file))) await fs.copy(join(ROOT, file), join(source, file));
    }
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    await run(source, "git", "init", "--quiet");
    await run(source, "git", "add", "--all");
    await run(source, "git", ...identity, "commit", "--quiet", "--message", "Snapshot");
  });

  afterAll(() => work && fs.remove(work));

  async function installAndDelete(name, specifier) {
    const app = join(work, name);
    await fs.outputJson(join(app, "package.json"), { name, private: true, type: "module" });
    await run(app, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", specifier);
    const installed = Object.keys((await fs.readJson(join(app, "node_modules/.package-lock.json"))).packages);
    expect(installed).toContain("node_modules/jettison-mq");
    expect(installed.filter((path) => /mmap-io|vitest|typescript$/.test(path))).toEqual([]);

    await fs.writeFile(join(app, "program.js"), PROGRAM);
    expect(await run(app, process.execPath, "program.js")).toBe("1 function function\n");
    const jettison = (...words) => run(app, join(app, "node_modules/.bin/jettison"), ...words, "--dir", "data");
    expect(await jettison("topic", "delete", "by-command", "--force")).toContain("Deleted by-command");
    expect(await jettison("topic", "list", "--names")).toBe("kept\n");
    await expect(jettison("topic", "list", "--mapper", "mmap-io")).rejects.toThrow("MAPPER_UNAVAILABLE");
    // This loads the logger and the parser of broker.conf, which the commands above do not.
    await expect(jettison("broker", "--config", "missing.conf")).rejects.toThrow("INVALID_CONFIG");
    expect(fs.existsSync(join(app, "node_modules/jettison-mq/dist/index.d.ts"))).toBe(true);
  }

  test("from npm pack, the library and the command delete a topic, without mmap-io", async ({ skip }) => {
    skip(!process.env.CI, SKIP_REASON);
    await fs.symlink(join(ROOT, "node_modules"), join(source, "node_modules"));
    const tarball = (await run(source, "npm", "pack", "--silent", "--pack-destination", work))
      .trim()
      .split("\n")
      .at(-1);
    await installAndDelete("from-tarball", join(work, tarball));
  });

  test("from a git URL, the library and the command delete a topic, without mmap-io", async ({ skip }) => {
    skip(!process.env.CI, SKIP_REASON);
    await installAndDelete("from-git", `git+file://${source}`);
  });
});
