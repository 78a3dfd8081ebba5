import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import * as Stores from "../support/stores.js";

const { bodiesOf, fill, fingerprintOf, killedCopy, numbered, open, storeWith, texts, withCode } = Stores;

test("a read-only store shows what recovery would find, and changes nothing", async () => {
  const store = await storeWith(["t"]);
  const results = await fill(store, "t", numbered("m", 100));
  const dir = killedCopy(store);
  rmSync(join(dir, "consumequeue"), { recursive: true });
  Stores.overwrite(...Stores.inLog(dir, store.stats().commitLog.maxOffset), Buffer.from("torn"));
  const before = fingerprintOf(dir);

  const reader = await open(dir, { readOnly: true });
  expect(bodiesOf(reader, "t")).toEqual(numbered("m", 100));
  expect(texts([...reader.queryByKey({ topic: "t", key: "m99" }), reader.queryById(results[5].msgId)])).toEqual([
    "m99",
    "m5",
  ]);
  expect(reader.recovery).toMatchObject({ lastStop: "unclean", tornTail: { bytes: 4, savedAs: undefined } });
  const changes = [
    fill(reader, "t", ["x"]),
    reader.deleteTopic("t"),
    reader.createTopic("u"),
    reader.consume({ topic: "t", group: "g" }).next(),
  ];
  await Promise.all(changes.map((change) => expect(change).rejects.toMatchObject(withCode("STORE_READ_ONLY"))));
  await reader.close();
  expect(fingerprintOf(dir)).toEqual(before);
});

test("beside a writer, it shows the store as it was on opening, less what is deleted or purged later", async () => {
  const store = await storeWith(["deleted", "purged", "kept"]);
  const [old] = await fill(store, "deleted", ["a"]);
  for (const topic of ["purged", "kept"]) await fill(store, topic, ["a"]);
  const reader = await open(store.dir, { readOnly: true });
  expect(reader.listTopics().map(({ messages }) => messages)).toEqual([1, 1, 1]);

  expect(bodiesOf(reader, "deleted")).toEqual(["a"]);
  await store.deleteTopic("deleted");
  await store.purgeTopic("purged");
  await store.createTopic("deleted", { queues: 1 });
  for (const topic of ["deleted", "kept"]) await fill(store, topic, ["later"]);
  expect(() => bodiesOf(reader, "deleted")).toThrow(expect.objectContaining(withCode("TOPIC_NOT_FOUND")));
  expect([reader.queryById(old.msgId), bodiesOf(reader, "purged"), bodiesOf(reader, "kept")]).toEqual([
    undefined,
    [],
    ["a"],
  ]);
  await reader.close();
  expect(reader.stats().mappedFiles).toBe(0);
  await expect(open(store.dir)).rejects.toMatchObject(withCode("STORE_LOCKED"));
  expect(bodiesOf(store, "deleted")).toEqual(["later"]);
});

test("beside a writer whose retention removes files, it reads on from what is left", async () => {
  const store = await storeWith(["t"]);
  await fill(store, "t", numbered("m", 400));
  await store.close();
  const reader = await open(store.dir, { readOnly: true });
  const writer = await open(store.dir, { retentionBytes: 20_000 });
  await vi.waitFor(() => expect(writer.stats().commitLog.minOffset).toBeGreaterThan(0), { timeout: 60_000 });
  await writer.reclaimed();
  expect([bodiesOf(reader, "t"), reader.stats().damagedReads]).toEqual([bodiesOf(writer, "t"), 0]);
  expect(reader.queryByKey({ topic: "t", key: "m0" })).toEqual([]);
});
