import { expect, onTestFinished, test, vi } from "vitest";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { openStore, verifyStore } from "../../src/index.js";
import { systemClock, systemDisk } from "../../src/os/index.js";
import * as Stores from "../support/stores.js";

const { bodiesOf, fill, numbered, open, recordingLogger, SMALL, storeWith, withCode } = Stores;
const SCHEDULE = "SCHEDULE_TOPIC_XXXX";
const complaints = (logger) => logger.lines.filter(({ level }) => level === "warn" || level === "error");

/** The newest record is one of those that are erased, and parked copies of them share a queue with a live one. */
async function stock(store) {
  await fill(store, "kept", ["parked"], { delayLevel: 18 });
  for (const body of numbered("m", 3)) {
    await fill(store, "kept", [body]);
    await store.append({ topic: "erased", body: Buffer.alloc(5000, 1), delayLevel: 18 });
    await store.append({ topic: "erased", body: Buffer.alloc(5000, 1) });
  }
}

test.each(["deleteTopic", "purgeTopic"])("at no step of %s with erase does a reader find damage", async (verb) => {
  const disk = new SimulatedDisk();
  const options = { dir: "/store", ...SMALL, commitLogFileSize: 16_384, background: false };
  const writer = await openStore({ ...options, disk });
  for (const name of ["kept", "erased"]) await writer.createTopic(name, { queues: 1 });
  await stock(writer);
  const logger = recordingLogger();
  const reader = await openStore({ ...options, disk, logger, readOnly: true });
  onTestFinished(() => Promise.all([writer.close(), reader.close()]));

  const images = [];
  const seen = new Set();
  const stop = disk.watch(({ call, path }) => {
    if (call !== "write" || !path.includes("commitlog")) return;
    images.push(disk.afterKill());
    seen.add(bodiesOf(reader, SCHEDULE, 17).join());
  });
  const { reclaimed } = await writer[verb]("erased", { erase: true });
  await reclaimed;
  stop();
  expect([[...seen], reader.stats().damagedReads, complaints(logger)]).toEqual([["parked"], 0, []]);

  expect(images.length).toBeGreaterThan(10);
  for (const image of images) {
    const late = await openStore({ ...options, disk: image, logger, readOnly: true });
    expect([bodiesOf(late, "kept"), bodiesOf(late, SCHEDULE, 17)]).toEqual([numbered("m", 3), ["parked"]]);
    await late.close();
    expect([complaints(logger), (await verifyStore({ dir: "/store", disk: image })).faults]).toEqual([[], []]);
  }
});

test.each([
  ["deleteTopic", "TOPIC_NOT_FOUND"],
  ["purgeTopic", "0 messages"],
])("a read that %s with erase overtakes gives %s, and no damage", async (verb, outcome) => {
  const writer = await storeWith(["kept", "erased"]);
  await fill(writer, "kept", ["a"]);
  await fill(writer, "erased", numbered("m", 8));
  const real = systemDisk();
  let outdated;
  // The reader's look at the journal falls before the removal, and the rest of its read after the erasure.
  const stat = (path) =>
    path.endsWith("/journal") && outdated ? [outdated, (outdated = undefined)][0] : real.stat(path);
  const logger = recordingLogger();
  const reader = await open(writer.dir, { disk: { ...real, stat }, logger, readOnly: true });
  expect(bodiesOf(reader, "erased")).toHaveLength(8);
  const before = real.stat(`${writer.dir}/jettison/journal`);
  await writer[verb]("erased", { erase: true });
  await writer.reclaimed();
  outdated = before;

  const read = async () => `${reader.read({ topic: "erased", queueId: 0 }).messages.length} messages`;
  expect(await read().catch(({ code }) => code)).toBe(outcome);
  expect([reader.stats().damagedReads, complaints(logger)]).toEqual([0, []]);
});

/** The writer does this during each check, just after the first record. */
function verifyWhile(writer, change) {
  const clock = { ...systemClock, nextTurn: () => pending.then(systemClock.nextTurn) };
  let pending = Promise.resolve();
  const onProgress = ({ doneBytes }) => void (doneBytes === 0 && (pending = change().then(() => writer.reclaimed())));
  return verifyStore({ dir: writer.dir, clock, onProgress });
}

async function closedAndReopened(topics) {
  const store = await storeWith(["kept", ...topics]);
  await fill(store, "kept", ["first"]);
  const [damaged] = await fill(store, "kept", numbered("m", 3));
  for (const topic of topics) await fill(store, topic, numbered("m", 100));
  return { writer: await Stores.reopen(store), damaged };
}

test("a check that an erasure overtakes finds no fault", async () => {
  const { writer } = await closedAndReopened(["erased"]);
  const erase = vi.fn(async () => writer.topicInfo("erased") && writer.purgeTopic("erased", { erase: true }));
  expect((await verifyWhile(writer, erase)).faults).toEqual([]);
  expect(erase).toHaveBeenCalledTimes(2);
});

test("beside a writer that keeps deleting, a check finds real damage, and otherwise says that it cannot tell", async () => {
  const topics = numbered("t", 8);
  const { writer, damaged } = await closedAndReopened(topics);
  const remove = () => writer.deleteTopic(topics.pop());
  await expect(verifyWhile(writer, remove)).rejects.toMatchObject(withCode("BUSY"));
  const [path, position] = Stores.inLog(writer.dir, Stores.offsetOf(damaged));
  Stores.flipBit(path, position + 90);
  expect((await verifyWhile(writer, remove)).faults).toContainEqual(
    expect.objectContaining({ kind: "log", offset: position }),
  );
});
