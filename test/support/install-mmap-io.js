// Builds the optional mmap-io mapper for the tests, where it can be built. It never fails: the tests that need the
// mapper skip without it. The build is kept in the user's cache folder and linked from node_modules, so package.json
// and the lock file stay as they are, and `npm ci` costs no new build. To try again after a failure, run `npm ci`.
import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import fs from "fs-extra";

const NAME = "@riaskov/mmap-io";
const VERSION = "1.4.3";
const NEWEST_NODE_THAT_BUILDS = 22;
const TIMEOUT_MS = 180_000;

const nodeModules = join(import.meta.dirname, "../../node_modules");
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "jettison-mq");
const kept = join(cache, `mmap-io-${VERSION}-${process.platform}-${process.arch}-abi-${process.versions.modules}`);
const installed = join(kept, "node_modules", NAME);
const link = join(nodeModules, NAME);
const failureLog = join(nodeModules, ".cache/mmap-io-failure.log");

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
  // In a folder of its own, since another checkout may be building too.
  const prefix = `${kept}.${process.pid}`;
  fs.outputJsonSync(join(prefix, "package.json"), { private: true, dependencies: { [NAME]: VERSION } });
  // Compile against this Node's own headers where it has them, rather than download headers or a binary.
  const env = { ...process.env, npm_config_build_from_source: "true" };
  const nodeRoot = dirname(dirname(process.execPath));
  if (fs.existsSync(join(nodeRoot, "include/node/node.h"))) env.npm_config_nodedir = nodeRoot;
  const options = { cwd: prefix, env, encoding: "utf8", timeout: TIMEOUT_MS };
  const result = spawnSync("npm", ["install", "--prefix", prefix, "--no-audit", "--no-fund"], options);
  if (!loads(installed) && loads(join(prefix, "node_modules", NAME))) fs.moveSync(prefix, kept, { overwrite: true });
  fs.removeSync(prefix);
  if (loads(installed)) return;
  fs.outputFileSync(failureLog, `${result.error ?? ""}\n${result.stdout}\n${result.stderr}`);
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
