import { expect, test } from "vitest";
import { jettison, json, storeWith } from "./support.js";

test("an audit fails while something is left, names the remedy, and then gives a receipt", async () => {
  const dir = await storeWith({ orders: 3, kept: 1 });
  await json("topic delete orders --force", { dir });
  const before = await jettison("topic audit orders", { dir });
  expect([before.status, before.stderr]).toEqual([1, expect.stringContaining("jettison topic erase orders")]);
  expect(before.stdout).toMatch(/messages +3 .* commitlog\/0+\n/);
  await json("topic erase orders --force", { dir });
  const receipt = await json("topic audit orders", { dir });
  expect(receipt).toMatchObject({ topic: "orders", clean: true, stores: [{ dir, topicState: "deleted" }] });
  expect(receipt.caller).toContain("command line");
});
