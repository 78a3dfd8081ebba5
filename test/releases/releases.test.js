import fs from "fs-extra";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../os/mappers.js";
import { filesContaining, fingerprintOf } from "../support/stores.js";
import { ERASED_MARKER, messagesOf } from "./contents.js";
import { commands, declarations, load, requestCodes, values } from "./surface.js";

const ROOT = resolve(import.meta.dirname, "../..");
const { openStore, verifyStore } = await load(ROOT);

/** What the release had and today's build lacks. */
function lost(released, today) {
  return Object.entries(released).flatMap(([owner, names]) =>
    today[owner] ? names.filter((name) => !today[owner].includes(name)).map((name) => `${owner}: ${name}`) : [owner],
  );
}

describe.each(["bd2768d"])("release %s", (release) => {
  const fixture = join(import.meta.dirname, "../fixtures", `jettison-${release}`);
  const surface = fs.readJsonSync(join(fixture, "surface.json"));
  const contents = fs.readJsonSync(join(fixture, "contents.json"));

  test.each([
    ["values", () => values(ROOT)],
    ["declarations", () => declarations(ROOT)],
    ["commands", () => commands(ROOT)],
    ["requestCodes", () => requestCodes(ROOT, scratchDirectory(), surface.requestCodes)],
  ])("all its %s still exist", async (kind, find) => {
    expect(Object.values(surface[kind]).flat()).not.toEqual([]);
    expect(lost(surface[kind], await find())).toEqual([]);
  });

  function copy() {
    const dir = scratchDirectory();
    fs.copySync(join(fixture, "store"), dir);
    return dir;
  }

  async function open(dir, options) {
    const store = await openStore({ dir, background: false, ...options });
    onTestFinished(() => store.close());
    return store;
  }

  function expectWhole(store) {
    const topics = store.listTopics().filter(({ system }) => !system);
    expect(topics.map(({ name }) => name)).toEqual(Object.keys(contents.topics));
    for (const topic of topics) {
      expect(topic).toMatchObject(contents.topics[topic.name]);
      expect(messagesOf(store, topic.name)).toMatchObject(contents.messages[topic.name]);
    }
    for (const { topic, keys, msgId } of Object.values(contents.messages).flat()) {
      expect(store.queryById(msgId)).toMatchObject({ topic, keys });
      expect(store.queryByKey({ topic, key: keys[0] })).toMatchObject([{ msgId }]);
    }
    const offsets = Object.fromEntries(store.listGroups().map(({ name, offsets }) => [name, offsets]));
    expect(offsets).toMatchObject(contents.offsets);
    for (const topic of ["logs", "reborn", "sessions"])
      expect(store.queryByKey({ topic, key: `${topic}-1` })).toEqual([]);
  }

  test("its store opens whole for reading, and stays as it is", async () => {
    const dir = copy();
    const before = fingerprintOf(dir);
    expectWhole(await open(dir, { readOnly: true }));
    expect(fingerprintOf(dir)).toEqual(before);
  });

  test.each([
    ["as it was killed", []],
    ["without its queues and index", ["consumequeue", "index"]],
  ])("its store opens whole %s, and the erasure finishes", async (_, removed) => {
    const dir = copy();
    for (const name of removed) fs.removeSync(join(dir, name));
    expect(filesContaining(dir, ERASED_MARKER)).toHaveLength(3);
    const store = await open(dir);
    expect(store.recovery).toMatchObject({ lastStop: "unclean", damage: [] });
    expectWhole(store);

    await store.reclaimed();
    expect(filesContaining(dir, ERASED_MARKER)).toEqual([]);
    const finished = (entry) => (entry.erasing ? { ...entry, state: "erased", erasing: false } : entry);
    expect(store.history()).toMatchObject(Object.values(contents.history).map(finished));
    await store.close();
    expect(await verifyStore({ dir })).toMatchObject({ ok: true, faults: [] });
    expectWhole(await open(dir));
  });

  test("its store delivers the delays and retries that are alive, once, and no others", async () => {
    const store = await open(copy(), { background: true });
    const old = new Set(Object.values(contents.messages).flatMap((messages) => messages.map(({ msgId }) => msgId)));
    const delivered = (opened) =>
      Object.keys(contents.topics)
        .flatMap((topic) => messagesOf(opened, topic))
        .flatMap(({ topic, body, msgId }) => (old.has(msgId) ? [] : `${topic}: ${body}`));
    const alive = ["%RETRY%billing: orders retried", "orders: orders delayed"];
    await vi.waitFor(() => expect(delivered(store)).toEqual(alive), 30_000);
    // The dead copies are parked in the same queue and are as old, so they have their turn with these.
    await store.reclaimed();
    await store.close();
    expect(delivered(await open(store.dir))).toEqual(alive);
  });
});
