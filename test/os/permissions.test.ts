import fs from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fill, open } from "../support/stores.js";
import { scratchDirectory } from "./mappers.js";

const SERVICE = { uid: 4242, gid: 4343 };

/** Leaves every kind of file, and gives the status of the directory and of all that is in it. */
async function use(dir, topic) {
  const store = await open(dir, { consumeQueueExt: true });
  for (const name of [topic, "erased"]) await store.createTopic(name).then(() => fill(store, name, ["a", "b"]));
  await store.commitOffset({ topic, group: "billing", queueId: 0, offset: 1 });
  await store.deleteTopic("erased", { erase: true });
  await store.reclaimed();
  await store.close();
  const names = [".", ...fs.readdirSync(dir, { recursive: true })];
  expect(names.length).toBeGreaterThan(20);
  return names.map((name) => fs.statSync(join(dir, name)));
}

const distinct = (values) => [...new Set(values)].sort();

test.each([
  ["022", ["640", "750"]],
  ["000", ["660", "770"]],
  ["077", ["600", "700"]],
])("with umask %s, a new store's files and directories have the modes %j", async (umask, modes) => {
  const before = process.umask(umask);
  onTestFinished(() => void process.umask(before));
  const found = await use(join(scratchDirectory(), "store"), "orders");
  expect(distinct(found.map(({ mode }) => (mode & 0o777).toString(8)))).toEqual(modes);
});

test("what a store already has keeps its mode", async () => {
  const dir = scratchDirectory();
  await use(dir, "orders");
  const paths = [dir, join(dir, "commitlog", "0".repeat(20))];
  for (const path of paths) fs.chmodSync(path, 0o755);
  await use(dir, "payments");
  expect(paths.map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o755, 0o755]);
});

test("what root adds to another user's store belongs to that user", async ({ skip }) => {
  skip(process.getuid() !== 0, "needs root");
  const dir = scratchDirectory();
  fs.chownSync(dir, SERVICE.uid, SERVICE.gid);
  await use(dir, "orders");
  const found = await use(dir, "payments");
  expect(distinct(found.map(({ uid, gid }) => `${uid}:${gid}`))).toEqual([`${SERVICE.uid}:${SERVICE.gid}`]);
});
