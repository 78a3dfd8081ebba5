import { expect, test } from "vitest";
import { jettison, json, messageCounts, storeWith } from "./support.js";

test("--grace hides a topic and claims no more, restore brings it back, and a plain deletion ends the grace", async () => {
  const dir = await storeWith({ orders: 3 });
  const hidden = await jettison("topic delete orders --grace 7d --erase --force", { dir });
  expect(hidden).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/Hid orders.*Then it is deleted and erased/s),
  });
  expect(hidden.stdout).not.toMatch(/Erased|Deleted/);
  expect((await jettison("topic info orders", { dir })).stdout).toContain(
    "hidden, can be restored for 7d, then erased",
  );
  expect(await json("topic restore orders", { dir })).toMatchObject({ restored: true, messages: 3 });

  await json("topic delete orders --grace 7d --force", { dir });
  const final = await jettison("topic delete orders --force", { dir });
  expect(final).toMatchObject({ status: 0, stdout: expect.stringMatching(/can be restored.*Deleted orders/s) });
  expect(await messageCounts(dir)).toEqual({});
});

test("--idle is set on creation, asks before it is shortened, and can be lifted", async () => {
  const dir = await storeWith({});
  expect(await json("topic create scratch --idle 2h", { dir })).toMatchObject({ idleMs: 7_200_000 });
  expect(await jettison("topic update scratch --idle 1h", { dir })).toMatchObject({ status: 2 });
  expect(await json("topic update scratch --idle off", { dir })).not.toHaveProperty("idleMs", expect.any(Number));
});
