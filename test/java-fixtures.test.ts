import fs from "fs-extra";
import os from "node:os";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { decompressBody } from "../src/format/compression.js";
import { openStore, verifyStore } from "../src/index.js";

const SCHEDULE_TOPIC = "SCHEDULE_TOPIC_XXXX";
const INDEX_SIZES = { indexSlots: 16, indexEntries: 160 };

/** Java's decoder decompresses, and RocketMQ 5 then clears the flag that said so. */
const comparable = ({ sysFlag, ...message }) => ({ ...message, sysFlag: sysFlag & ~1, compression: undefined });
const asJavaSeesIt = async (message) => comparable({ ...message, body: String(await decompressBody(message)) });

function readAll(store) {
  const queues = store
    .listTopics()
    .flatMap(({ name, queues }) => Array.from({ length: queues }, (_, queueId) => ({ topic: name, queueId })));
  return Promise.all(queues.flatMap((queue) => store.read({ ...queue, max: 1000 }).messages).map(asJavaSeesIt));
}

function snapshot(dir) {
  const files = fs.readdirSync(dir, { recursive: true }).filter((name) => fs.statSync(path.join(dir, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, fs.readFileSync(path.join(dir, name), "latin1")]));
}

describe.each([
  ["5.5.1", "clean"],
  ["4.9.8", "unclean"],
])("a store written by RocketMQ %s", (release, lastStop) => {
  const fixture = path.join(import.meta.dirname, "fixtures", `rocketmq-${release}`);
  const lines = fs.readFileSync(path.join(fixture, "messages.jsonl"), "utf8").trim().split("\n");
  const all = lines.map((line) => comparable(JSON.parse(line)));
  const configured = all.filter((message) => message.topic !== "leftover");

  function copy() {
    const dir = fs.mkdtempSync(path.join(os.tmpdir(), "jettison-fixture-"));
    onTestFinished(() => fs.remove(dir));
    fs.copySync(path.join(fixture, "store"), dir);
    return dir;
  }

  async function open(dir, options = {}) {
    const store = await openStore({ dir, background: false, ...options });
    onTestFinished(() => store.close());
    return store;
  }

  test.each([
    ["with no options", {}, []],
    ["with Java's index sizes", INDEX_SIZES, []],
    ["read-only", { ...INDEX_SIZES, readOnly: true }, []],
    ["without its index", {}, ["index"]],
  ])("yields every message by queue, id and key, %s", async (_, options, removed) => {
    const dir = copy();
    for (const name of removed) fs.removeSync(path.join(dir, name));
    const store = await open(dir, options);
    expect(store.recovery).toMatchObject({ lastStop, takenOver: true, damage: [], tornTail: undefined });
    expect(await readAll(store)).toEqual(configured);
    for (const message of configured) {
      expect(await asJavaSeesIt(store.queryById(message.msgId))).toEqual(message);
      for (const key of message.keys) {
        expect(store.queryByKey({ topic: message.topic, key }).map(({ msgId }) => msgId)).toContain(message.msgId);
      }
    }
  });

  test("yields every message when its queues have to be rebuilt", async () => {
    const dir = copy();
    for (const name of ["consumequeue", "consumequeue_ext", "index"]) fs.removeSync(path.join(dir, name));
    expect(await readAll(await open(dir))).toEqual(configured);
  });

  test("filters by Java's tag codes", async () => {
    const store = await open(copy());
    for (const tag of ["TagA", "refund", "支付🙂"]) {
      const wanted = all.filter((one) => one.topic === "orders" && one.queueId === 1 && one.tag === tag);
      const { messages } = store.read({ topic: "orders", queueId: 1, tag });
      expect(wanted).not.toEqual([]);
      expect(await Promise.all(messages.map(asJavaSeesIt))).toEqual(wanted);
    }
  });

  test("has its consumer offsets", async () => {
    const store = await open(copy());
    expect(store.committedOffset({ topic: "jobs", group: "billing", queueId: 0 })).toBe(3);
    expect(store.committedOffset({ topic: "%RETRY%billing", group: "billing", queueId: 0 })).toBe(1);
  });

  test("passes verification, and neither that nor a read-only opening changes it", async () => {
    const dir = copy();
    expect(await verifyStore({ dir })).toMatchObject({ ok: true, faults: [], records: all.length });
    await (await open(dir, { readOnly: true })).close();
    expect(snapshot(dir)).toEqual(snapshot(path.join(fixture, "store")));
  });

  test("loses to an erasure the topic, its parked, retry and dead-letter copies, and nothing else", async () => {
    const dir = copy();
    const store = await open(dir, INDEX_SIZES);
    const javaOnly = ([name]) => /^(rocksdbstore|compaction)|consumerFilter|Metrics/.test(name);
    const before = Object.entries(snapshot(dir)).filter(javaOnly);

    const result = await store.deleteTopic("jobs", { erase: true });
    expect(result).toMatchObject({ existed: true, messages: 3, swept: ["leftover"] });
    await result.reclaimed;
    await store.close();

    const copies = [SCHEDULE_TOPIC, "%RETRY%billing", "%DLQ%billing"];
    const others = configured.filter(({ topic }) => topic !== "jobs" && !copies.includes(topic));
    expect(await readAll(await open(dir, INDEX_SIZES))).toEqual(others);
    const files = Object.entries(snapshot(dir));
    expect(files.filter(([name, bytes]) => name.startsWith("commitlog") && /fails|later|parked/.test(bytes))).toEqual(
      [],
    );
    expect(files.filter(javaOnly)).toEqual(before);
  });
});
