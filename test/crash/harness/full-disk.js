import assert from "node:assert/strict";
import { marker } from "./messages.js";

/** A multiple of the number of queues, so that a burst which is refused whole has tried them all. */
const BURST = 64;

const bodyOf = (number, sizeBytes) => marker(number).padEnd(sizeBytes, "x");

/** Each is a way to need space in one kind of file, and is repeated until the disk refuses it. */
export const NEEDS = {
  "the log": { options: {}, message: () => ({ sizeBytes: 20_000 }) },
  "a new log file": { options: { commitLogFileSize: 16_384 }, message: () => ({ sizeBytes: 9000 }) },
  "a queue file": { options: {}, message: () => ({}) },
  "a new queue file": { options: { consumeQueueFileSize: 40 }, message: () => ({}) },
  "a new queue": { options: {}, message: (number) => ({ queueId: number % 64 }) },
  "a queue's extension": { options: { consumeQueueExt: true }, message: () => ({ tag: "t" }) },
  "the key index": {
    options: {},
    message: (number) => ({ keys: Array.from({ length: 100 }, (_, index) => `${number}-${index}`) }),
  },
  "a new index file": { options: { indexEntries: 4 }, message: (number) => ({ keys: [`${number}`] }) },
  "the schedule": { options: {}, message: (number) => ({ delayLevel: 17 + (number % 2) }) },
};

/**
 * The life of a store on a disk that fills up. `volume` has `open(options)`, `fill()`, which takes all free space,
 * and `free()`, which gives it back.
 */
export async function liveThroughFullDisk(volume, need, flush) {
  const options = {
    commitLogFileSize: 2 ** 20,
    indexSlots: 1024,
    indexEntries: 100_000,
    ...NEEDS[need].options,
    flush,
  };
  let store = await volume.open(options);
  const accepted = [];
  const send = async (number) => {
    const { sizeBytes = 10, queueId = 0, ...rest } = NEEDS[need].message(number);
    const message = { topic: "kept", queueId, body: bodyOf(number, sizeBytes), ...rest };
    const { queueOffset } = await store.append(message);
    if (!message.delayLevel) accepted.push({ ...message, queueOffset });
  };
  const checkReads = () => {
    for (const { queueId, queueOffset: offset, body, keys } of accepted) {
      assert.equal(store.read({ topic: "kept", queueId, offset, max: 1 }).messages[0]?.body.toString(), body);
      if (keys) assert.equal(store.queryByKey({ topic: "kept", key: keys.at(-1) })[0]?.body.toString(), body);
    }
    assert.equal(store.topicInfo("kept").messages, accepted.length, "a refused message was stored");
  };
  let number = 0;
  const sendUntilFull = async () => {
    for (const limit = number + 100_000; number < limit;) {
      const sent = await Promise.allSettled(Array.from({ length: BURST }, () => send(number++)));
      const errors = sent.flatMap(({ reason }) => reason ?? []);
      for (const error of errors) assert.equal(error.code, "DISK_FULL", error.stack);
      if (errors.length < BURST) continue;
      assert.equal(store.stats().health, "disk-full");
      return checkReads();
    }
    assert.fail("the disk never filled");
  };
  const deleteWhileFull = async (topic, erase) => {
    volume.fill();
    const { existed, reclaimed } = await store.deleteTopic(topic, { erase });
    assert(existed && store.topicInfo(topic) === undefined);
    await reclaimed;
  };

  await store.createTopic("kept", { queues: 64 });
  const doomed = ["first", "second", "third", "fourth"];
  for (const topic of doomed) {
    await store.createTopic(topic);
    await store.append({ topic, body: bodyOf(0, 9000), keys: topic });
    await store.commitOffset({ topic, group: "g", queueId: 0, offset: 0 });
  }
  await store.append({ topic: doomed[2], body: bodyOf(0, 9000), keys: "person" });
  await send(number++);

  volume.fill();
  await sendUntilFull();
  volume.fill();
  await (
    await store.eraseByKey({ topic: doomed[2], key: "person" })
  ).reclaimed;
  assert.equal(store.topicInfo(doomed[2]).messages, 1);
  volume.fill();
  await store.deleteTopic(doomed[3], { graceMs: 3_600_000 });
  await deleteWhileFull(doomed[0], false);
  await deleteWhileFull(doomed[1], true);

  volume.fill();
  await store.close();
  volume.fill();
  store = await volume.open(options);
  await sendUntilFull();
  await deleteWhileFull(doomed[2], false);
  volume.fill();
  assert.equal((await store.restoreTopic(doomed[3])).messages, 1);

  volume.free();
  await send(number++);
  assert.equal(store.stats().health, "ok");
  await deleteWhileFull(doomed[3], true);
  volume.free();
  await store.close();

  store = await volume.open(options);
  checkReads();
  assert.deepEqual(
    store.listTopics().flatMap(({ name, system }) => (system ? [] : [name])),
    ["kept"],
  );
  await store.close();
}
