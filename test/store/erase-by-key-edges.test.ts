// Where an erasure by key meets retention, other erasures, a full disk and RocketMQ's kinds of topic.
import { expect, test } from "vitest";
import { makeHost, newTopicConfig, originMarkOf } from "../../src/format/index.js";
import { verifyStore } from "../../src/index.js";
import { KeyFindings } from "../../src/removal/erasure/key-findings.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, numbered } from "../support/stores.js";

const ADA = { topic: "t", key: "ada@example.org" };
const hers = (extra = {}) => ({ topic: "t", body: "s3cr3t", keys: ADA.key, ...extra });
const bulk = (topic, count, sizeBytes) => numbered("", count).map(() => ({ topic, body: Buffer.alloc(sizeBytes, 1) }));
/** As a broker does, which is asked whether or not it has the topic. */
const asBroker = async (store) => EmbeddedStore.roomsOf(store).keyEraser.eraseByKey(ADA);

test("a message stays erased if a crash undoes the expiry of its log file", async () => {
  const machine = await simulatedStore(["t", "other"], { retentionBytes: 8192 });
  const { store, disk } = machine;
  await store.appendBatch([hers(), { topic: "t", body: "his" }, ...bulk("other", 8, 3000)]);
  disk.fail({ code: "EACCES", when: ({ path }) => path.endsWith("/state.tmp") });
  await machine.wait(2000);
  expect(bodiesOf(store, "t")).toEqual([]);
  expect(await store.eraseByKey(ADA)).toMatchObject({ messages: 0 });

  const next = await machine.afterKill({ retentionBytes: undefined });
  expect(bodiesOf(next.store, "t")).toEqual(["his"]);
  await next.store.reclaimed();
  expect(next.filesContaining("s3cr3t")).toEqual([]);
});

test("a record that is being overwritten is no damage, below which a restore would drop the whole topic", async () => {
  const { store, disk, wait } = await simulatedStore(["t", "gone"]);
  await store.appendBatch([hers(), ...bulk("gone", 1, 6000), { topic: "t", body: "his" }]);
  disk.fail({ code: "EIO", times: 1, when: ({ call, path }) => call === "write" && path.includes("/commitlog/") });
  await store.deleteTopic("gone", { erase: true });
  await wait(10);
  await Promise.all([store.eraseByKey(ADA), wait(1000)]);
  const { history } = EmbeddedStore.roomsOf(store).catalog.ledger;
  expect([history.at(-1), bodiesOf(store, "t")]).toMatchObject([{ messages: 1, searchedFrom: 0 }, ["his"]]);
});

test("finishes on a full disk in a queue that has dropped entries", async () => {
  const sizes = { commitLogFileSize: 2 ** 20, consumeQueueFileSize: 6_000_000, reserveBytes: 65_536 };
  const { store, disk, wait, filesContaining } = await simulatedStore(["t"], sizes);
  await store.append({ topic: "t", body: "purged" });
  await (
    await store.purgeTopic("t")
  ).reclaimed;
  await Promise.all([...bulk("t", 1100, 1), hers()].map((message) => store.append(message)));
  disk.capacityBytes = disk.usedBytes;
  await store.eraseByKey(ADA);
  await wait(1000);
  expect([store.stats().erasure.pendingTopics, filesContaining("s3cr3t"), disk.violations]).toEqual([0, [], []]);
});

test("finds a copy that names its topic by a mark, on a broker that never had the topic", async () => {
  const { store } = await simulatedStore(["%DLQ%g"]);
  await EmbeddedStore.roomsOf(store).appender.appendAccepted({
    ...{ topic: "%DLQ%g", queueId: 0, body: Buffer.from("s3cr3t"), properties: `KEYS\x01${ADA.key}\x02` },
    ...{ flag: 0, sysFlag: 0, bornTimestamp: 1, bornHost: makeHost("127.0.0.1", 1), reconsumeTimes: 1 },
    originMark: originMarkOf("t"),
  });
  expect([(await asBroker(store)).copies, bodiesOf(store, "%DLQ%g")]).toEqual([1, []]);
});

test("a broker refuses a topic whose queues only RocketMQ serves, as a store does", async () => {
  const { store } = await simulatedStore([]);
  const config = { ...newTopicConfig("t", 1), attributes: { "queue.type": "BatchCQ" } };
  EmbeddedStore.roomsOf(store).catalog.topicConfigs.configs.set("t", config);
  await expect(asBroker(store)).rejects.toMatchObject({ code: "UNSUPPORTED" });
});

test("a key with too many records is counted, and its places are not all kept in memory", async () => {
  const { store } = await simulatedStore(["t"]);
  await store.appendBatch(numbered("", 10).map(() => hers()));
  const { log, catalog } = EmbeddedStore.roomsOf(store);
  const findings = new KeyFindings({ ...ADA, cutOff: log.endOffset }, catalog, log, 3);
  for (const scanner = log.scan(0); scanner.nextBelow(log.endOffset);) findings.add(scanner.record);
  expect([findings.records, findings.erasure.queues[0][2].length]).toEqual([10, 3]);
});

test("a check takes it for no fault that a tag's hash is cleared before its record is erased", async () => {
  const { store, disk, wait } = await simulatedStore(["t"]);
  await store.append(hers({ tag: "x" }));
  await wait(40_000);
  await store.eraseByKey(ADA);
  const image = disk.afterKill();
  const file = image.open("/store/consumequeue/t/0/00000000000000000000", "write");
  file.write(Buffer.alloc(8), 12);
  file.close();
  expect((await verifyStore({ dir: "/store", disk: image })).faults).toEqual([]);
});
