import { readFileSync } from "node:fs";
import semver from "semver";
import { expect, test } from "vitest";

const { packages } = JSON.parse(readFileSync(new URL("../../package-lock.json", import.meta.url), "utf8"));

// npm silently leaves out an optional package that asks for a later Node, and native binaries are optional packages.
test("every package that is run or tested with supports our oldest Node", () => {
  const oldest = semver.minVersion(packages[""].engines.node);
  const tooNew = Object.keys(packages).filter((path) => !semver.satisfies(oldest, packages[path].engines?.node ?? "*"));
  // These belong to the linters alone.
  expect(tooNew.filter((path) => !/eslint|@oxc-resolver|@napi-rs\/wasm-runtime/.test(path))).toEqual([]);
});
