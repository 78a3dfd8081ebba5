// Builds the optional mmap-io mapper for the tests, where it can be built. It never fails: the tests that need the
// mapper skip without it. It installs under a prefix of its own, so package.json, the lock file and the rest of
// node_modules stay as they are. To try again after a failure, remove node_modules/.cache/mmap-io.
import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import fs from "fs-extra";

const NAME = "@riaskov/mmap-io";
const VERSION = "1.4.3";
const NEWEST_NODE_THAT_BUILDS = 22;
const TIMEOUT_MS = 180_000;

const nodeModules = join(import.meta.dirname, "../../node_modules");
const prefix = join(nodeModules, ".cache/mmap-io", `abi-${process.versions.modules}`);
const installed = join(prefix, "node_modules", NAME);
const link = join(nodeModules, NAME);
const failureLog = join(prefix, "failure.log");

const loads = (path) => spawnSync(process.execPath, ["-e", "require(process.argv[1])", path]).status === 0;
const runs = (program) => spawnSync(program, ["--version"]).status === 0;

function obstacle() {
  if (process.platform === "win32") return "Windows is not supported";
  if (parseInt(process.versions.node) > NEWEST_NODE_THAT_BUILDS) return `it does not compile on ${process.version}`;
  const missing = [process.env.CXX?.split(" ")[0] ?? "c++", "make", "python3"].find((program) => !runs(program));
  if (missing) return `building it needs ${missing}`;
  if (fs.existsSync(failureLog)) return `its build failed earlier, see ${failureLog}`;
}

function build() {
  console.log(`Building ${NAME} for the tests. This happens once.`);
  fs.outputJsonSync(join(prefix, "package.json"), { private: true, dependencies: { [NAME]: VERSION } });
  // Compile against this Node's own headers where it has them, rather than download headers or a binary.
  const env = { ...process.env, npm_config_build_from_source: "true" };
  const nodeRoot = dirname(dirname(process.execPath));
  if (fs.existsSync(join(nodeRoot, "include/node/node.h"))) env.npm_config_nodedir = nodeRoot;
  const options = { cwd: prefix, env, encoding: "utf8", timeout: TIMEOUT_MS };
  const result = spawnSync("npm", ["install", "--prefix", prefix, "--no-audit", "--no-fund"], options);
  if (loads(installed)) return;
  fs.writeFileSync(failureLog, `${result.error ?? ""}\n${result.stdout}\n${result.stderr}`);
  throw new Error(`its build failed, see ${failureLog}`);
}

function install() {
  if (!loads(installed)) {
    const reason = obstacle();
    if (reason) throw new Error(reason);
    build();
  }
  fs.removeSync(link);
  fs.ensureSymlinkSync(installed, link, "dir");
}

try {
  if (!loads(link)) install();
} catch (error) {
  console.log(`The tests of the mmap-io mapper will be skipped: ${error.message}.`);
}
