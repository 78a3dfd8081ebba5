import { expect, test } from "vitest";
import { Ledger } from "../../src/catalog/journal/ledger.js";
import { snapshotOf, storedForm } from "../../src/catalog/journal/packed-base.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered, withCode } from "../support/stores.js";

const versionsOf = ({ disk }) =>
  ["journal", "journal.bak"].map((name) => /"version":(\d+)/.exec(disk.readFile(`/store/jettison/${name}`))[1]);
const removalOf = (topic) => ({ kind: "delete", topic, timeMs: 1, caller: "me", queues: 2, messages: 3, bytes: 4 });
const losing =
  (...paths) =>
  async (disk) => {
    for (const path of paths) await disk.removeTree(`/store/${path}`);
  };

test("a packed base has all that a plain one has", () => {
  const ledger = new Ledger();
  for (const [at, topic] of numbered("t", 6000).entries()) ledger.apply(at + 1, [{ ...removalOf(topic), fence: at }]);
  ledger.apply(7000, [
    { kind: "create", topic: "__proto__", fence: 2 ** 50, timeMs: 5, queues: 6 },
    { kind: "settings", topic: "__proto__", protected: true, retentionMs: 7 },
    { kind: "expire", topic: "t1", fence: 99 },
    { kind: "fence-java-leftovers", topic: "t2", fence: 98 },
    { kind: "erase", topic: "t3" },
    { kind: "erased", topic: "t4", throughSeq: 8 },
  ]);
  const base = ledger.snapshot();
  const { packedBase } = storedForm(base);
  expect(snapshotOf({ packedBase })).toEqual(base);
});

test("many deletions leave a short journal, which the first release refuses and which still fences", async () => {
  const machine = await simulatedStore(["t"]);
  await fill(machine.store, "t", ["deleted"]);
  await machine.store.deleteTopic("t");
  await machine.wait(1100);
  expect(versionsOf(machine)).toEqual(["1", "1"]);

  const { catalog } = EmbeddedStore.roomsOf(machine.store);
  const names = numbered("tenant-with-a-rather-long-name-", 20_000);
  await catalog.line.run(() => catalog.commit(names.map(removalOf)));
  catalog.markDone(names);
  await machine.wait(1100);
  expect(versionsOf(machine)).toEqual(["2", "2"]);
  expect(machine.disk.stat("/store/jettison/journal").sizeBytes).toBeLessThan(20 * names.length);

  const next = await machine.afterKill({}, losing("consumequeue", "jettison/state", "jettison/state.bak"));
  expect([next.store.listUnusedTopics(), next.store.history()]).toEqual([[], machine.store.history()]);
  await next.store.createTopic("t");
  expect(bodiesOf(next.store, "t")).toEqual([]);
});

test.each([
  ["at once", ({ path }) => path.includes("topics.json"), 0],
  [
    "later, if the journal fails too",
    (operation, state) => (state.isOn ||= operation.path.includes("topics.json")),
    1100,
  ],
])("a refused creation does not return when topics.json is lost: %s", async (_, when, waitMs) => {
  const machine = await simulatedStore(["old"]);
  const state = {};
  const isFailing = (operation) => when(operation, state) && operation.call === "open";
  const lift = machine.disk.fail({ code: "EIO", times: Infinity, when: isFailing });
  await expect(machine.store.createTopic("new", { protected: true })).rejects.toMatchObject(withCode("IO_ERROR"));
  lift();
  await machine.wait(waitMs);
  const { store } = await machine.afterKill({}, losing("config/topics.json", "config/topics.json.bak"));
  expect(store.listTopics().map(({ name }) => name)).toEqual(["old"]);
});
