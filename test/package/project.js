import fs from "fs-extra";
import { execFile } from "node:child_process";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { scratchDirectory } from "../os/mappers.js";

export const ROOT = resolve(import.meta.dirname, "../..");

/** With these, a later Node picks the package's files as Node 20.15 does. */
export const AS_OLDEST_NODE = process.features.require_module ? ["--no-experimental-require-module"] : [];

/** A folder with these files, and with this package installed. */
export function project(files) {
  const dir = scratchDirectory();
  fs.ensureSymlinkSync(ROOT, join(dir, "node_modules/jettison-mq"));
  for (const [name, text] of Object.entries(files)) fs.outputFileSync(join(dir, name), text);
  return dir;
}

export async function node(cwd, ...words) {
  return (await promisify(execFile)(process.execPath, words, { cwd })).stdout.trim();
}
