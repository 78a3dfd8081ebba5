import { expect, test } from "vitest";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered } from "../support/stores.js";

test("retention spares a delayed message that is still waiting for its sync", async () => {
  const { store, wait } = await simulatedStore(["t", "other"], { delayLevelsMs: [3000], retentionBytes: 8192 });
  const sent = [
    store.append({ topic: "t", body: "late", delayLevel: 1 }),
    ...numbered("", 4).map(() => store.append({ topic: "other", body: "x".repeat(5000) })),
  ];
  // As when its timer fires during the sync.
  await Promise.all([EmbeddedStore.roomsOf(store).retention.run(), ...sent]);
  await wait(3200);
  expect(bodiesOf(store, "t")).toEqual(["late"]);
});

test("deleted delayed messages are passed once, and not at each look until the next one is due", async () => {
  const first = await simulatedStore(["t", "gone"], { delayLevelsMs: [60_000], background: false });
  await fill(first.store, "gone", numbered("m", 20), { delayLevel: 1 });
  await fill(first.store, "t", ["kept"], { delayLevel: 1 });
  await first.store.deleteTopic("gone");
  const { store, wait } = await first.afterKill({ background: true });
  await wait(100);
  expect(EmbeddedStore.roomsOf(store).catalog.delayOffsets.offsets.get(1)).toBe(20);
});
