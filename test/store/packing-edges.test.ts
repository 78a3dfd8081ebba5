// Where packing meets rebuilds, erasure, delays, send-backs and a full disk.
import { expect, test } from "vitest";
import { verifyStore } from "../../src/index.js";
import { simulatedStore } from "../support/simulated.js";
import { fill, numbered } from "../support/stores.js";

const ON = { compaction: true };
const large = (text, count, bytes = 400) => numbered(text.padEnd(bytes, "."), count);

test("a rebuild sees no lost messages between dead records that stayed and dead records that were packed away", async () => {
  const { store, afterKill } = await simulatedStore(["t", "kept"], ON);
  // Too little of the first file is dead to pack it.
  await fill(store, "t", ["stays"]);
  await fill(store, "kept", large("kept", 15));
  await fill(store, "t", large("goes", 30));
  const { reclaimed } = await store.purgeTopic("t");
  await fill(store, "t", ["alive"]);
  expect((await reclaimed).compaction.freedBytes).toBeGreaterThan(0);

  const next = await afterKill({}, (disk) => disk.removeTree("/store/consumequeue"));
  expect(next.store.read({ topic: "t", queueId: 0 })).toMatchObject({ minOffset: 31, damaged: [], messages: [{}] });
  expect((await verifyStore({ dir: "/store", disk: next.disk })).faults).toEqual([]);
});
