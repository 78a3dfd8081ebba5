import { appendFileSync, cpSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openStore, repairStore, verifyStore } from "../../src/index.js";
import { scratchDirectory } from "../os/mappers.js";
import * as Stores from "../support/stores.js";

const { bodiesOf, fill, flipBit, numbered, open, storeWith, withCode } = Stores;
const AT = { topic: "t", group: "g", queueId: 0 };

/** `t` is in its second life, `gone` is deleted, `purged` is purged and `empty` was never written to. */
async function stoppedStore() {
  const store = await storeWith(["t", "gone", "purged", "empty"]);
  for (const topic of ["t", "gone", "purged"]) await fill(store, topic, numbered("old", 15));
  await store.deleteTopics(["t", "gone"]);
  await store.createTopic("t", { queues: 1 });
  await fill(store, "t", numbered("new", 30));
  await store.purgeTopic("purged");
  await store.commitOffset({ ...AT, offset: 1 });
  await store.close();
  return store.dir;
}

function expectWhole(store) {
  expect(store.listTopics().map(({ name, messages }) => `${name} ${messages}`)).toEqual([
    "empty 0",
    "purged 0",
    "t 30",
  ]);
  expect(bodiesOf(store, "t")).toEqual(numbered("new", 30));
}

const RUIN = {
  empty: (path) => truncateSync(path, 0),
  "zero-filled": (path) => writeFileSync(path, Buffer.alloc(statSync(path).size)),
  "cut short": (path) => truncateSync(path, statSync(path).size - 5),
  "followed by junk": (path) => appendFileSync(path, "}x"),
  "another kind of JSON": (path) => writeFileSync(path, "[]"),
};

describe.each(["config/topics.json", "config/consumerOffset.json", "jettison/state", "jettison/journal"])(
  "%s",
  (name) => {
    test.each(Object.keys(RUIN).filter((kind) => kind !== "empty" || !name.endsWith("journal")))(
      "that is %s is named, and its other copy is used",
      async (kind) => {
        const dir = await stoppedStore();
        RUIN[kind](join(dir, name));
        expect((await verifyStore({ dir })).faults).toMatchObject([{ file: name }]);
        const store = await open(dir);
        expectWhole(store);
        expect([store.committedOffset(AT), store.recovery.warnings[0]]).toEqual([1, expect.stringContaining(name)]);
        await store.close();
        expect((await verifyStore({ dir })).faults).toEqual([]);
      },
    );
  },
);

describe("the topic table", () => {
  test.each([
    ["missing", rmSync],
    ["ruined", RUIN["zero-filled"]],
  ])("that is %s with its backup is rebuilt, and nothing is swept or revived", async (_, ruin) => {
    for (const alsoQueues of [false, true]) {
      const dir = await stoppedStore();
      for (const name of ["topics.json", "topics.json.bak"]) ruin(join(dir, "config", name));
      if (alsoQueues) rmSync(join(dir, "consumequeue"), { recursive: true });
      const store = await open(dir);
      expect([store.recovery.restoredTopics.sort(), await store.cleanUnusedTopic()]).toEqual([
        ["empty", "purged", "t"],
        { swept: [] },
      ]);
      expectWhole(store);
    }
  });

  test("that is only there as an older backup neither revives a topic nor costs one", async () => {
    const dir = await stoppedStore();
    writeFileSync(join(dir, "config/topics.json.bak"), '{"topicConfigTable":{"gone":{},"empty":{}}}');
    rmSync(join(dir, "config/topics.json"));
    expectWhole(await open(dir));
  });

  test("that is sound but older than the one we left costs no topic", async () => {
    const dir = await stoppedStore();
    writeFileSync(join(dir, "config/topics.json"), '{"dataVersion":{"counter":1},"topicConfigTable":{"empty":{}}}');
    const store = await open(dir);
    await store.cleanUnusedTopic();
    expectWhole(store);
  });

  test("that has a bit of a name flipped counts as damaged, so that the topic is not swept", async () => {
    const dir = await stoppedStore();
    const path = join(dir, "config/topics.json");
    flipBit(path, readFileSync(path).indexOf('"t":') + 1);
    expectWhole(await open(dir));
  });

  test("reads the same as an editor saves it, and keeps the fields that we do not know", async () => {
    const dir = await stoppedStore();
    const path = join(dir, "config/topics.json");
    const table = JSON.parse(readFileSync(path, "utf8"));
    table.topicConfigTable.t.later = table.later = [1];
    writeFileSync(path, `\ufeff${JSON.stringify(table, null, 2).replaceAll("\n", "\r\n")}\r\n\r\n`);
    const store = await open(dir);
    expectWhole(store);
    await store.createTopic("another");
    expect([store.recovery.warnings, JSON.parse(readFileSync(path, "utf8"))]).toMatchObject([
      [],
      { later: [1], topicConfigTable: { t: { later: [1] } } },
    ]);
  });
});

test("a consumer offset past its queue's end is pulled back, durably", async () => {
  const dir = await stoppedStore();
  writeFileSync(join(dir, "config/consumerOffset.json"), '{"offsetTable":{"t@g":{0:99999999999999999999}}}');
  const store = await open(dir);
  await fill(store, "t", ["next"]);
  expect([store.recovery.pulledBackOffsets, (await open(Stores.killedCopy(store))).committedOffset(AT)]).toEqual([
    1, 30,
  ]);
});

describe("the journal", () => {
  test("that is damaged at different lines of its two copies loses nothing", async () => {
    const dir = await stoppedStore();
    const at = (word) => readFileSync(join(dir, "jettison/journal")).indexOf(word);
    const [deletion, purge] = [at('"delete"'), at('"purge"')];
    flipBit(join(dir, "jettison/journal"), deletion);
    flipBit(join(dir, "jettison/journal.bak"), purge);
    rmSync(join(dir, "consumequeue"), { recursive: true });
    expectWhole(await open(dir));
  });

  test.each([
    ["a line", (path) => flipBit(path, readFileSync(path).indexOf('"delete"'))],
    ["its last line", (path) => flipBit(path, readFileSync(path).indexOf('"purge"'))],
    ["everything", rmSync],
  ])("that has lost %s in both copies stops the store until a repair", async (_, ruin) => {
    const dir = await stoppedStore();
    for (const name of ["journal", "journal.bak"]) ruin(join(dir, "jettison", name));
    await expect(open(dir)).rejects.toMatchObject({
      ...withCode("STORE_CORRUPT"),
      message: expect.stringContaining("store repair"),
    });
    expect(await repairStore({ dir })).toMatchObject({
      actions: expect.arrayContaining([expect.stringContaining("may return")]),
      after: { ok: true },
    });
    expectWhole(await open(dir));
  });

  test("is compacted, and keeps its fences and history", async () => {
    const dir = await stoppedStore();
    let store = await open(dir);
    const names = numbered("x".repeat(100), 1500);
    await Promise.all(names.map((name) => store.createTopic(name)));
    await store.deleteTopics(names);
    await store.close();
    expect(readFileSync(join(dir, "jettison/journal"), "utf8").split("\n").length).toBeLessThan(5);
    rmSync(join(dir, "consumequeue"), { recursive: true });
    expectWhole((store = await open(dir)));
    expect(store.history()).toHaveLength(1503);
  });
});

test("a checkpoint that is lost with its backup costs nothing", async () => {
  const store = await open(await stoppedStore());
  const killed = Stores.killedCopy(store);
  await store.close();
  for (const dir of [store.dir, killed]) {
    for (const name of ["state", "state.bak"]) rmSync(join(dir, "jettison", name));
    const reopened = await open(dir);
    expectWhole(reopened);
    expect((await reopened.append({ topic: "purged", body: "x" })).queueOffset).toBe(15);
  }
});

test("any bytes in any one file give a store or a coded error, and never a wrong or deleted message", async () => {
  const source = await stoppedStore();
  const names = Stores.filesUnder(source)
    .map((path) => path.slice(source.length))
    .sort();
  const edit = fc.record({
    name: fc.constantFrom(...names),
    at: fc.nat(),
    bytes: fc.uint8Array({ minLength: 1, maxLength: 40 }),
    cuts: fc.boolean(),
  });
  const property = fc.asyncProperty(edit, fc.boolean(), async ({ name, at, bytes, cuts }, isUnclean) => {
    const dir = scratchDirectory();
    cpSync(source, dir, { recursive: true });
    const position = at % Math.max(1, statSync(dir + name).size);
    if (cuts) truncateSync(dir + name, position);
    else Stores.overwrite(dir + name, position, bytes);
    if (isUnclean) writeFileSync(join(dir, "abort"), "");

    await verifyStore({ dir });
    const store = await openStore({ dir, ...Stores.SMALL });
    try {
      // A table has no checksum, so an edit can leave it sound with a topic under another name.
      for (const { name: topic } of store.listTopics().filter((each) => each.queues > 0 && /^\w+$/.test(each.name))) {
        for (const { queueOffset, body } of Stores.readAll(store, topic))
          expect(`${topic} ${body}`).toBe(`t new${queueOffset}`);
      }
      if (!/commitlog|topics.json$/.test(name)) expectWhole(store);
    } finally {
      await store.close();
    }
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: Number(process.env.FUZZ_RUNS ?? 60) });
});
