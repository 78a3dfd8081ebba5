import fs from "fs-extra";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT, scratch } from "./support.js";

test("the demo shows a topic's files, mappings and bytes going, and leaves nothing behind", async () => {
  const env = { ...process.env, TMPDIR: scratch() };
  const { stdout } = await promisify(execFile)(process.execPath, ["examples/demo.js"], { cwd: ROOT, env });
  const [filled, read, deleted, reopened] = stdout.split("\n\n");
  const mappings = (step) => Number(/mappings +(\d+) files/.exec(step)[1]);
  expect(filled).toMatch(/consumequeue\/orders\/1[^]*is in commitlog/);
  expect(read).toContain("order 17");
  expect(deleted).toMatch(/consumequeue\/audit[^]*is in no file/);
  expect(deleted).not.toContain("consumequeue/orders");
  expect(mappings(deleted)).toBeLessThanOrEqual(mappings(filled) - 2);
  const logBytes = (step) => Number(/log +(\d+) bytes stored/.exec(step)[1]);
  expect(logBytes(deleted)).toBeLessThan(logBytes(filled) / 20);
  expect(reopened).toMatch(/first offset +0[^]*audit \(100\), orders \(1\)/);
  expect(fs.readdirSync(env.TMPDIR)).toEqual([]);
});
