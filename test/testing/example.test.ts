import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

test("the crash-test example runs, and shows both sides of a deletion's commit point", () => {
  const example = fileURLToPath(new URL("../../examples/crash-test.js", import.meta.url));
  expect(execFileSync(process.execPath, [example], { encoding: "utf8", timeout: 100_000 }).trim().split("\n")).toEqual([
    expect.stringMatching(/^No confirmed order was lost in \d{2,} power cuts\.$/),
    'A power cut at "log-synced" leaves 3 orders.',
    'A power cut at "committed" leaves 0 orders.',
  ]);
});
