// The records here are shaped as RocketMQ 5.5 writes them. The interop tests have the real broker leave such work.
import { expect, test } from "vitest";
import { joinProperties, makeHost, newTopicConfig } from "../../src/format/index.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { simulatedStore } from "../support/simulated.js";
import { bodiesOf, fill, numbered, recordingLogger } from "../support/stores.js";

const [TIMERS, HALVES, OUTCOMES] = ["rmq_sys_wheel_timer", "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC"];
const REVIVE = "rmq_sys_REVIVE_LOG_DefaultCluster";
const POP = { t: "popped", c: "g", q: 0, so: 0, pt: 1 };

/** Java has fired the timers that are due before 5000, and taken in the first four. */
async function leftByJava(options = {}) {
  const machine = await simulatedStore(["busy", "timed", "halved", "popped"]);
  const { store, disk } = machine;
  const { appender, topicAdmin, catalog } = EmbeddedStore.roomsOf(store);
  await topicAdmin.put([TIMERS, HALVES, OUTCOMES, REVIVE].map((name) => newTopicConfig(name, 1)));
  const put = (topic, body, properties = {}) => {
    const fields = { queueId: 0, flag: 0, sysFlag: 0, bornTimestamp: 1, reconsumeTimes: 0 };
    const encoded = { body: Buffer.from(body), properties: joinProperties(Object.entries(properties)) };
    return appender.appendEncoded([{ topic, bornHost: makeHost("127.0.0.1", 1), ...fields, ...encoded }]);
  };
  const boundFor = (topic, key) => ({ REAL_TOPIC: topic, REAL_QID: 0, UNIQ_KEY: key });
  const timer = (key, dueMs, extra) => put(TIMERS, key, { ...boundFor("timed", key), TIMER_OUT_MS: dueMs, ...extra });
  const nextFile = () => store.append({ topic: "busy", body: "x".repeat(8050) });

  await timer("fired", 4000);
  await nextFile();
  await fill(store, "popped", numbered("pop", 4));
  await nextFile();
  for (const key of ["rolled", "rolled", "recalled"]) await timer(key, 9000);
  await timer("overdue and not taken in", 4000);
  await timer("recall", 9000, { TIMER_DEL_UNIQKEY: "timed+recalled" });
  await put(TIMERS, JSON.stringify({ ...POP, n: 4, d: [0, 1, 2, 3], bm: 1 }), {
    ...boundFor(REVIVE, "ck"),
    TIMER_OUT_MS: 9000,
  });
  await put(REVIVE, JSON.stringify({ ...POP, ao: 1 }));
  await put(REVIVE, "not JSON");
  await nextFile();
  for (const key of ["passed", "settled", "asked twice", "asked twice"])
    await put(HALVES, key, boundFor("halved", key));
  await put(OUTCOMES, "1,");
  catalog.offsets.commit(HALVES, "CID_RMQ_SYS_TRANS", 0, 1);
  await nextFile();
  await store.flush();

  const timerCheck = Buffer.alloc(24);
  timerCheck.writeBigInt64BE(5000n, 0);
  timerCheck.writeBigInt64BE(4n, 16);
  disk.open("/store/config/timercheck", "create").write(timerCheck, 0);
  return machine.afterKill(options);
}

test("timers, open transactions and unacknowledged pops are counted once each, and reported", async () => {
  const logger = recordingLogger();
  const { store, afterKill } = await leftByJava({ logger });
  expect(store.recovery.pending).toEqual({ timers: 2, transactions: 1, pops: 2 });
  expect(logger.lines).toContainEqual(
    expect.objectContaining({ level: "warn", warning: expect.stringContaining("timers 2") }),
  );
  await store.deleteTopic("timed");
  await store.purgeTopic("popped");
  expect((await afterKill()).store.recovery.pending).toEqual({ timers: 0, transactions: 1, pops: 0 });
});

test("retention keeps the log from the oldest of them on, until its topic is deleted or purged", async () => {
  const { store, wait } = await leftByJava({ retentionBytes: 1 });
  const firstFileAfter = async (removal) => {
    await removal;
    await wait(1100);
    return store.stats().commitLog.minOffset / 8192;
  };
  expect(await firstFileAfter()).toBe(2);
  expect(await firstFileAfter(store.purgeTopic("popped"))).toBe(4);
  expect(await firstFileAfter(store.deleteTopic("timed"))).toBe(6);
  expect(await firstFileAfter(store.deleteTopic("halved"))).toBe(7);
});

test("erasing what has expired takes the timers that have fired, and spares those that have not", async () => {
  const { store, wait, filesContaining } = await leftByJava();
  await fill(store, "timed", ["delivered"]);
  await store.updateTopic("timed", { retentionMs: 1 });
  await wait(1100);
  await store.eraseDeleted("timed");
  await wait(100);
  expect(filesContaining("fired")).toEqual([]);
  expect(bodiesOf(store, TIMERS)).toEqual(expect.arrayContaining(["rolled", "overdue and not taken in", "recall"]));
});

test("a topic that is still owed such work is never idle", async () => {
  const { store, wait } = await leftByJava();
  for (const topic of ["busy", "timed", "halved", "popped"]) await store.updateTopic(topic, { idleMs: 1 });
  await wait(2100);
  expect(store.history().map(({ topic }) => topic)).toEqual(["busy"]);
});
