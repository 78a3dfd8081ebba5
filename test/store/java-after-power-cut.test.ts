// A power cut has taken the log's end from under a deletion's fence, and RocketMQ has gone on from there with a new topic
// of that name. Its records are made here from ours, by changing their last bytes. The interop tests have the real one.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SEAL_BYTES } from "../../src/format/index.js";
import { bodiesOf, filesContaining, inLog, killedCopy, open, overwrite, storeWith } from "../support/stores.js";

const PLAIN = "CLUSTER\x01OurOwnBroker";

/** Each message is given with what becomes of its record's last bytes. */
async function takenOver(endings: Record<string, string>) {
  const store = await storeWith(["t"], { flush: "async" });
  const ends = [];
  for (const body of Object.keys(endings)) {
    await store.append({ topic: "t", body });
    ends.push(store.stats().commitLog.maxOffset);
  }
  const dir = killedCopy(store);
  await store.deleteTopic("t", { erase: true });
  for (const name of ["journal", "journal.bak"]) cpSync(join(store.dir, "jettison", name), join(dir, "jettison", name));
  Object.values(endings).forEach((ending, at) =>
    overwrite(...inLog(dir, ends[at] - ending.length), Buffer.from(ending, "latin1")),
  );
  writeFileSync(join(dir, "lock"), "lock");
  const next = await open(dir);
  await next.reclaimed();
  return next;
}

test.each([1, 12, SEAL_BYTES])("a deleted message stays so if the cut took its last %i bytes", async (lostBytes) => {
  const store = await takenOver({ "old-secret": "", "torn-secret": "\0".repeat(lostBytes), new: PLAIN });
  expect([bodiesOf(store, "t"), filesContaining(store.dir, "secret")]).toEqual([["new"], []]);
});

test.each(["orderId\x01170000000001", "KEYS\x0117000000000001\x02", "customer\x011700000000\x02"])(
  "RocketMQ's messages live, although they end in digits as ours do: %j",
  async (ending) => {
    const store = await takenOver({ "old-secret": "", first: ending, second: ending });
    expect(bodiesOf(store, "t")).toEqual(["first", "second"]);
  },
);
