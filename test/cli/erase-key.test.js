import { expect, test } from "vitest";
import { filesHolding, fingerprint, inStore, jettison, json, messageCounts, storeWith } from "./support.js";

const KEY = "ada@example.org";

async function storeWithAda() {
  const dir = await storeWith({ orders: 3 });
  await inStore(dir, (store) => store.appendBatch([1, 2].map(() => ({ topic: "orders", body: "hers", keys: KEY }))));
  return dir;
}

test("erasing a key previews, asks, erases, and never prints the key", async () => {
  const dir = await storeWithAda();
  const before = fingerprint(dir);
  const preview = await jettison(`topic erase orders --key ${KEY} --dry-run`, { dir });
  expect(preview.stdout).toContain("2 of the topic's 5 messages");
  expect(await jettison(`topic erase orders --key ${KEY}`, { dir })).toMatchObject({ status: 2 });
  // As from a shell variable that is not set.
  const empty = await jettison(["topic", "erase", "orders", "--key", "", "--force"], { dir });
  expect([empty.status > 0, fingerprint(dir)]).toEqual([true, before]);

  const result = await json(`topic erase orders --key ${KEY} --force`, { dir });
  expect(result).toMatchObject({ messages: 2, copies: 0, reclaimed: { erasure: { damagedBytes: 0 } } });
  expect(JSON.stringify([preview, result])).not.toContain(KEY);
  expect([filesHolding(dir, KEY), await messageCounts(dir)]).toEqual([[], { orders: 3 }]);
});
