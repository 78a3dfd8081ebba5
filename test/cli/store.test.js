import fs from "fs-extra";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answering, bodies, filesHolding, fingerprint, jettison, json, linesOf, storeWith } from "./support.js";

function flipByte(path, findPosition) {
  const content = fs.readFileSync(path);
  content[findPosition(content)] ^= 1;
  fs.writeFileSync(path, content);
}

test("verify names the file and offset of damage and exits 1, and consume shows all the other messages", async () => {
  const dir = await storeWith({ orders: 6 });
  expect(await json("store verify", { dir })).toMatchObject({ ok: true, records: 6, faults: [] });
  flipByte(join(dir, "commitlog", "0".repeat(20)), (content) => content.indexOf("orders-0"));
  const verified = await jettison("store verify", { dir });
  expect(verified).toMatchObject({ status: 1, stdout: expect.stringMatching(/commitlog\/0{20} +0 +log/) });
  const consumed = await jettison("consume orders", { dir });
  expect(consumed).toMatchObject({ status: 1, stderr: expect.stringContaining("damaged") });
  expect(linesOf(consumed)).toEqual(bodies("orders", 6).slice(1));
});

test("repair previews and asks, and then the store is whole", async () => {
  const dir = await storeWith({ orders: 6 });
  flipByte(join(dir, "consumequeue/orders/0", "0".repeat(20)), () => 27);
  const before = fingerprint(dir);
  expect(await jettison("store repair", { dir })).toMatchObject({ status: 2 });
  expect((await json("store repair --dry-run", { dir })).actions).not.toEqual([]);
  expect(await answering("n\n", "store repair", { dir })).toMatchObject({ status: 1 });
  expect(fingerprint(dir)).toEqual(before);
  expect(await json("store repair --force", { dir })).toMatchObject({ before: { ok: false }, after: { ok: true } });
  expect(linesOf(await jettison("consume orders", { dir }))).toEqual(bodies("orders", 6));
});

test("an erasure that damage kept from being whole exits 1, and a repair completes it", async () => {
  const dir = await storeWith({ users: 6, kept: 2 });
  const magicToBodyBytes = 84;
  flipByte(join(dir, "commitlog", "0".repeat(20)), (content) => content.indexOf("users-2") - magicToBodyBytes);
  const erased = await jettison("topic delete users --erase --force", { dir });
  expect(erased).toMatchObject({ status: 1, stderr: expect.stringContaining("store repair") });
  await json("store repair --force", { dir });
  expect(filesHolding(dir, "users-2")).toEqual([]);
});
