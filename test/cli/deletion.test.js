import fs from "fs-extra";
import { join } from "node:path";
import { expect, test } from "vitest";
import { systemClock } from "../../src/os/clock.js";
import {
  answering,
  filesHolding,
  fill,
  fingerprint,
  inStore,
  jettison,
  json,
  messageCounts,
  removeConfig,
  start,
  storeWith,
} from "./support.js";

const DAY_MS = 86_400_000;
const daysAgo = (days) => ({ clock: { ...systemClock, nowMs: () => Date.now() - days * DAY_MS } });

test("the preview shows the place, the unread messages, what is swept, and that the space stays", async () => {
  const dir = await storeWith({ orders: 10, orphan: 4, kept: 1 });
  await inStore(dir, async (store) => {
    for (const queueId of [0, 1]) await store.commitOffset({ topic: "orders", queueId, group: "billing", offset: 2 });
  });
  removeConfig(dir, "orphan");
  const { stdout } = await jettison("topic delete orders --dry-run", { dir });
  for (const part of [dir, /orders +2 +10 .* billing: 6/, /orphan +2 +4/, "stay in the CommitLog"]) {
    expect(stdout).toMatch(part);
  }
  expect(await json("topic delete orders --force", { dir })).toMatchObject([
    { topic: "orders", existed: true, messages: 10, swept: ["orphan"], reclaimed: { timingsMs: {} } },
  ]);
  expect(fs.readdirSync(join(dir, "consumequeue"))).toEqual(["kept"]);
  expect(fs.readdirSync(join(dir, "jettison/trash"))).toEqual([]);
});

test("without a terminal and --force, and on any answer but yes, no file changes", async () => {
  const dir = await storeWith({ orders: 2 });
  const before = fingerprint(dir);
  const piped = await jettison("topic delete orders", { dir, input: "y\n" });
  expect(piped).toMatchObject({ status: 2, stderr: expect.stringContaining("--force") });
  for (const answer of ["\n", "yep no\n", ""]) {
    expect(await answering(answer, "topic delete orders", { dir })).toMatchObject({ status: 1, stdout: "" });
  }
  expect(fingerprint(dir)).toEqual(before);
  expect((await answering(" Yes \n", "topic delete orders", { dir })).stdout).toMatch(
    /^Deleted orders: 2 queues, 2 mess/,
  );
  expect(await messageCounts(dir)).toEqual({});
});

test("an absent topic exits 1 unless --if-exists is given, and does not save the others", async () => {
  const dir = await storeWith({ orders: 1, kept: 1 });
  const mixed = await jettison("topic delete nothing orders --force", { dir });
  expect(mixed).toMatchObject({ status: 1, stderr: expect.stringContaining('no topic "nothing"') });
  expect(await json("topic delete orders --force --if-exists", { dir })).toMatchObject([{ existed: false }]);
  expect(await jettison("topic delete --match x* --force", { dir })).toMatchObject({ status: 1 });
  expect(await jettison("topic delete --force", { dir })).toMatchObject({ status: 2 });
  const system = await jettison("topic delete kept SCHEDULE_TOPIC_XXXX --force", { dir });
  expect(system).toMatchObject({ status: 1, stderr: expect.stringContaining("SYSTEM_TOPIC") });
  expect(await messageCounts(dir)).toEqual({ kept: 1 });
});

test("--idle-for spares what is new, what was written lately, and what is written during the question", async () => {
  const dir = await storeWith({ "t-idle": 1, "t-empty": 0, "t-busy": 1, "t-wakes": 1, other: 1 }, daysAgo(40));
  await inStore(dir, (store) => fill(store, { "t-busy": 1, "t-new": 0 }));
  const result = await answering("y\n", "topic delete --match t-* --idle-for 30d", { dir }, () =>
    inStore(dir, (store) => fill(store, { "t-wakes": 1, "t-unseen": 0 })),
  );
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining("since the preview: t-wakes") });
  expect(await messageCounts(dir)).toEqual({ "t-busy": 2, "t-new": 0, "t-wakes": 2, "t-unseen": 0, other: 1 });
});

test("--erase has removed the bytes when the command ends, and info and history say so", async () => {
  const dir = await storeWith({ users: 50, kept: 5 });
  expect(filesHolding(dir, "users-7")).not.toEqual([]);
  expect((await jettison("topic delete users --erase --force", { dir })).stdout).toMatch(/Erased [\d.]+ KiB/);
  expect(filesHolding(dir, "users-7")).toEqual([]);
  expect((await jettison("topic info users", { dir })).stdout).toContain("is deleted: bytes erased");
  expect(await json("topic history", { dir })).toMatchObject([
    {
      topic: "users",
      action: "delete",
      messages: 50,
      state: "erased",
      caller: expect.stringContaining("command line"),
    },
  ]);
});

test("a topic that was deleted earlier is erased later, and its namesake keeps its messages", async () => {
  const dir = await storeWith({ users: 20 });
  await inStore(dir, async (store) => (await store.deleteTopic("users")).reclaimed);
  expect(await json("topic info users", { dir })).toMatchObject({ exists: false, state: "reclaimed" });
  await storeWith({ users: 2 }, { dir });
  expect(await json("topic erase users --force", { dir })).toMatchObject({
    topic: "users",
    reclaimed: { erasure: {} },
  });
  expect(filesHolding(dir, "users-7")).toEqual([]);
  expect(await messageCounts(dir)).toEqual({ users: 2 });
  expect(await jettison("topic erase misspelt --force", { dir })).toMatchObject({ status: 1 });
});

test("a purge drops the messages, and keeps the topic and its numbering", async () => {
  const dir = await storeWith({ orders: 20 });
  expect(await json("topic purge orders --erase --force", { dir })).toMatchObject({ topic: "orders", messages: 20 });
  expect(filesHolding(dir, "orders-7")).toEqual([]);
  expect(await json("send orders next --queue 0", { dir })).toMatchObject({ queueOffset: 10 });
});

test("clean-unused sweeps only the queues that have no topic", async () => {
  const dir = await storeWith({ orphan: 4, kept: 1 });
  removeConfig(dir, "orphan");
  expect(await json("topic clean-unused --dry-run", { dir })).toMatchObject({
    swept: [{ name: "orphan", messages: 4 }],
  });
  expect(await json("topic clean-unused --force", { dir })).toEqual({ swept: ["orphan"] });
  expect(fs.readdirSync(join(dir, "consumequeue"))).toEqual(["kept"]);
});

test("a deletion goes through although nobody reads its output", async () => {
  const dir = await storeWith({ users: 20 });
  const { child, ended } = start("topic delete users --erase --force", { dir });
  child.stdout.destroy();
  expect(await ended).toMatchObject({ status: 0, stderr: "" });
  expect(filesHolding(dir, "users-7")).toEqual([]);
});

test("a deletion whose clean-up is stuck says so and exits 1, and a later command finishes it", async () => {
  const dir = await storeWith({ orders: 2 });
  const obstacle = join(dir, "config/topics.json.tmp");
  fs.outputFileSync(join(obstacle, "file"), "");
  const stuck = await jettison("topic delete orders --force", { dir });
  expect(stuck).toMatchObject({ status: 1, stderr: expect.stringMatching(/stuck[^]*clean-unused/) });
  expect(await messageCounts(dir)).toEqual({});
  fs.removeSync(obstacle);
  expect(await jettison("topic clean-unused --force", { dir })).toMatchObject({ status: 0 });
  expect(fs.readdirSync(join(dir, "consumequeue"))).toEqual([]);
  expect(await json("topic info orders", { dir })).toMatchObject({ state: "reclaimed" });
});
