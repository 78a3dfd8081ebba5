import { expect, test } from "vitest";
import { encodeLine } from "../../src/format/index.js";
import { writeDurably } from "../../src/os/index.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";

const idOf = ({ store }) => EmbeddedStore.roomsOf(store).catalog.storeId.value;
const writing = (name, content) => (disk) => writeDurably(disk, `/store/jettison/${name}`, Buffer.from(content));

test("a store has its own id from its first opening on, for readers too", async () => {
  const machine = await simulatedStore([]);
  expect(idOf(machine)).toMatch(/^[0-9a-f-]{36}$/);
  expect(idOf(await machine.afterPowerLoss()())).toBe(idOf(machine));
  expect(idOf(await machine.afterKill({ readOnly: true }))).toBe(idOf(machine));
  expect(idOf(await simulatedStore([]))).not.toBe(idOf(machine));
});

test("one damaged copy of the id is mended, two mean a new id, and a later version is refused", async () => {
  const first = await simulatedStore([]);
  const second = await first.afterKill({}, writing("id", "x"));
  expect(idOf(await second.afterKill({}, writing("id.bak", "x")))).toBe(idOf(first));

  const lost = await first.afterKill({}, (disk) =>
    Promise.all(["id", "id.bak"].map((name) => writing(name, "x")(disk))),
  );
  expect([undefined, idOf(first)]).not.toContain(idOf(lost));
  expect(lost.store.recovery.warnings).toEqual([expect.stringContaining("jettison/id")]);

  const later = first.afterKill({}, writing("id", encodeLine({ version: 99, id: "a" })));
  await expect(later).rejects.toMatchObject({ code: "UNSUPPORTED_STORE" });
});
