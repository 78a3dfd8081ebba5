// Builds the Java and Go drivers, and installs the Python client. Vitest runs this before the interop tests;
// `node build.js` does it ahead of time.
import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";

const JAVA_DIR = path.join(import.meta.dirname, "../java");
const GO_DIR = path.join(import.meta.dirname, "../go");
export const GO_DRIVER = path.join(GO_DIR, "target/driver");
export const PYTHON_DIR = path.join(import.meta.dirname, "../python");
/** The Python client's wheel holds a library for this processor alone. */
export const hasPythonClient = process.arch === "x64";

export const releaseDir = (release) => path.join(JAVA_DIR, "releases", release, "target");

/** The tools that are not installed. In CI there are none, so that a missing one is a failure and not a skip. */
export const missingTools = process.env.CI
  ? []
  : ["javac", "mvn", "go", "pip3"].filter((tool) => spawnSync("sh", ["-c", `command -v ${tool}`]).status !== 0);

async function run(command, args, cwd, env) {
  try {
    await promisify(execFile)(command, args, { cwd, env: { ...process.env, ...env } });
  } catch (error) {
    throw new Error(`${command} could not build ${cwd}:\n${error.stdout}${error.stderr}`, { cause: error });
  }
}

export async function setup() {
  if (missingTools.length > 0) return console.warn(`The interop tests are skipped: they need ${missingTools}.`);
  const quickJvm = { MAVEN_OPTS: `${process.env.MAVEN_OPTS ?? ""} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC` };
  await Promise.all([
    run("mvn", ["--batch-mode", "--quiet"], JAVA_DIR, quickJvm),
    run("go", ["build", "-o", GO_DRIVER, "."], GO_DIR, { CGO_ENABLED: "0" }),
    hasPythonClient &&
      !existsSync(path.join(PYTHON_DIR, "target/rocketmq")) &&
      run("pip3", ["install", "--no-deps", "--target", "target", "-r", "requirements.txt"], PYTHON_DIR),
  ]);
}

if (process.argv[1] === import.meta.filename) await setup();
