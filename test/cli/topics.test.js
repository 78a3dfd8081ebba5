import { expect, test } from "vitest";
import { answering, inStore, jettison, json, linesOf, messageCounts, storeWith } from "./support.js";

test("topics are listed largest first, in a table, as names or as exact JSON", async () => {
  const dir = await storeWith({ few: 1, many: 1200, ["__proto__"]: 5 });
  const rows = linesOf(await jettison("topic list", { dir }));
  expect(rows[0]).toMatch(/^TOPIC +QUEUES +MESSAGES +BYTES +LAST WRITE +GROUPS$/);
  expect(rows[1]).toMatch(/^many +2 +1,200 +[\d.]+ KiB /);
  expect(linesOf(await jettison("topic list --names --sort name --reverse", { dir }))).toEqual([
    "many",
    "few",
    "__proto__",
  ]);
  expect(await json("topic list --match f* --match _*", { dir })).toMatchObject([
    { name: "__proto__", messages: 5, retentionMs: null },
    { name: "few", messages: 1, lastWriteMs: expect.any(Number) },
  ]);
});

test("queues can grow, and a retention is set only after a question, and lifted without one", async () => {
  const dir = await storeWith({ logs: 2 });
  expect(await json("topic update logs --queues 3", { dir })).toMatchObject({ queues: 3 });
  expect(await jettison("topic update logs --retention 7d", { dir })).toMatchObject({ status: 2 });
  expect(await jettison("topic create logs --retention 7d", { dir })).toMatchObject({ status: 1 });
  const agreed = await answering("y\n", "topic update logs --retention 7d", { dir });
  expect(agreed.stderr).toContain("older than 7d are dropped");
  expect(agreed.stdout).toBe("Updated logs: 3 queues, retention 7d.\n");
  expect(await json("topic update logs --retention off", { dir })).toMatchObject({ queues: 3, retentionMs: null });
});

test("a protected topic survives deletion, purge and patterns until the protection is lifted", async () => {
  const dir = await storeWith({ orders: 2, other: 1 });
  expect(await json("topic protect orders", { dir })).toMatchObject({ protected: true });
  for (const words of ["topic delete other orders --force", "topic purge orders --dry-run"]) {
    expect(await jettison(words, { dir })).toMatchObject({ status: 1, stderr: expect.stringContaining("unprotect") });
  }
  expect((await jettison("topic delete --match o* --force", { dir })).stdout).toContain("Kept (protected): orders");
  expect(await messageCounts(dir)).toEqual({ orders: 2 });
  await json("topic unprotect orders", { dir });
  expect(await json("topic delete orders --force", { dir })).toMatchObject([{ existed: true }]);
});

test("groups are listed by lag, shown by queue, and deleted without their messages", async () => {
  const dir = await storeWith({ orders: 10 });
  await inStore(dir, async (store) => {
    for (const queueId of [0, 1]) {
      await store.commitOffset({ topic: "orders", queueId, group: "audit", offset: 5 });
      await store.commitOffset({ topic: "orders", queueId, group: "billing", offset: queueId });
    }
  });
  expect((await jettison("group list", { dir })).stdout).toMatch(/\nbilling +9 +orders\naudit +0 +orders\n$/);
  expect((await jettison("group info billing", { dir })).stdout).toMatch(/orders +0 +0 +5 +5\norders +1 +1 +5 +4\n$/);
  expect((await jettison("topic info orders", { dir })).stdout).toMatch(/billing +9\naudit +0\n$/);
  expect(await json("group delete billing --force", { dir })).toEqual({ group: "billing", existed: true });
  expect(await jettison("group delete billing --force", { dir })).toMatchObject({ status: 1 });
  expect(await json("group delete billing --force --if-exists", { dir })).toMatchObject({ existed: false });
  expect(await messageCounts(dir)).toEqual({ orders: 10 });
});

test("a group's deletion shows its dead letters, and with --with-topics takes and erases them", async () => {
  const dir = await storeWith({ orders: 1, "%DLQ%acme": 3, "%DLQ%acme-2": 1 });
  const words = "group delete acme --with-topics --erase";
  expect((await jettison(`${words} --dry-run`, { dir })).stdout).toMatch(/\n%DLQ%acme +2 +3 .*\n\n.*overwritten/s);
  expect(await json(`${words} --force`, { dir })).toMatchObject({
    group: "acme",
    topics: [{ existed: false }, { messages: 3, reclaimed: { erasure: { erasedBytes: expect.any(Number) } } }],
  });
  expect(await messageCounts(dir)).toEqual({ orders: 1, "%DLQ%acme-2": 1 });
});
