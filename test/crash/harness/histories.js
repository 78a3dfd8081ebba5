import assert from "node:assert/strict";
import fc from "fast-check";
import { checkAudit } from "./audit.js";
import { crashesDuring, prove } from "./crash-points.js";
import { DERIVED_FILES, Machine } from "./machine.js";
import { GROUPS, SHARED_KEYS, TOPICS } from "./messages.js";
import { Random } from "./product.js";
import { create } from "./scenarios.js";

const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const sometimes = (arbitrary, oneIn) => fc.option(arbitrary, { nil: undefined, freq: oneIn });
const rarely = (arbitrary, oneIn) => weighted([oneIn - 1, fc.constant(undefined)], [1, arbitrary]);

const topic = fc.constantFrom(...TOPICS);
const queueId = fc.constantFrom(0, 0, 1);
const erase = fc.boolean();
const delayLevel = rarely(fc.constantFrom(1, 2), 5);
const sizeBytes = weighted([6, fc.integer({ min: 10, max: 200 })], [1, fc.integer({ min: 500, max: 3500 })]);
const message = { topic, queueId, sizeBytes, delayLevel };
const turns = sometimes(fc.nat(12), 3);
const step = (action, fields = {}) => fc.record({ do: fc.constant(action), ...fields, turns });

export const CALLS = [
  [10, step("append", message)],
  [4, step("batch", { messages: fc.array(fc.record(message), { minLength: 1, maxLength: 12 }) })],
  [2, step("retry", { topic, queueId, delayLevel })],
  [3, step("commit", { topic, queueId, group: fc.constantFrom(...GROUPS), behind: fc.nat(2) })],
  [5, step("create", { topic })],
  [3, step("delete", { topics: fc.uniqueArray(topic, { minLength: 1, maxLength: 2 }), erase })],
  [1, step("purge", { topic, erase })],
  [1, step("eraseDeleted", { topic })],
  [1, step("eraseByKey", { topic, key: fc.constantFrom(...SHARED_KEYS) })],
  [1, step("retain", { topic, retentionMs: fc.constantFrom(null, 3000, 25_000) })],
  [1, step("sweep")],
  [2, step("compact")],
  [2, step("hold", { topic, ms: fc.constantFrom(500, 20_000) })],
  [1, step("flush")],
];

const life = fc.record({
  steps: fc.array(weighted(...CALLS, [2, step("wait", { ms: fc.constantFrom(600, 2000, 11_000) })]), {
    maxLength: 20,
    size: "max",
  }),
  fault: rarely(
    fc.record({
      code: fc.constantFrom("EIO", "ENOSPC", "EACCES"),
      skip: fc.nat(200),
      times: fc.constantFrom(1, 3, 50),
    }),
    6,
  ),
  /** Counted from the first step. If the steps end sooner, the crash follows them. */
  crashAfterOperations: sometimes(fc.integer({ min: 1, max: 400 }), 3),
  closes: rarely(fc.constant(true), 6),
  crash: fc.constantFrom("power cut", "power cut", "kill"),
  downtimeMs: fc.constantFrom(1, 1, 3000, 60_000),
  recoveryCrashes: fc.array(fc.tuple(fc.constantFrom("power cut", "kill"), fc.integer({ min: 1, max: 200 })), {
    maxLength: 2,
  }),
  removed: rarely(fc.subarray(DERIVED_FILES, { minLength: 1 }), 4),
  settles: rarely(fc.constant(true), 3),
});

export const history = fc.record({
  options: fc.record({
    flush: fc.constantFrom("sync", "async"),
    commitLogFileSize: fc.constantFrom(4096, 4096, 8192, 32_768),
    consumeQueueFileSize: fc.constantFrom(200, 40, 1200),
    consumeQueueExt: rarely(fc.constant(true), 4),
    compaction: rarely(fc.constant(true), 2),
    indexEntries: fc.constantFrom(32, 8, 200),
    maxMappedFiles: rarely(fc.constant(8), 4),
    retentionBytes: rarely(fc.constantFrom(8192, 32_768), 6),
    retentionMs: rarely(fc.constant(30_000), 8),
  }),
  disk: fc.record({ seed: fc.noShrink(fc.nat()), punchHoles: fc.boolean(), syncFileSystem: fc.boolean() }),
  lives: fc.array(life, { minLength: 1, maxLength: 6, size: "max" }),
});

/**
 * Lives through a history, checking after each crash, and counts the crashes into `tally`. `sideShare` is the share of
 * the other disk operations at which a copy of the machine crashes and is checked too.
 */
export async function runHistory({ options, disk, lives }, { tally = { crashes: 0 }, sideShare = 0 } = {}) {
  const random = new Random(disk.seed);
  let machine = await Machine.prepared(options, disk, [create(TOPICS[0]), create(TOPICS[1])]);
  for (const life of lives) {
    const sideCrashes = await crashesDuring(machine, () => live(machine, life), { share: sideShare, random });
    for (const crash of sideCrashes.slice(0, -1)) tally.crashes += await prove(crash, random.below(8));

    machine = machine.after(life.crash, life.downtimeMs);
    if (life.removed) await machine.remove(life.removed);
    for (const [crash, operations] of life.recoveryCrashes) {
      machine.crashAfter(operations);
      await machine.open();
      machine = machine.after(crash);
    }
    await machine.recover({ settle: life.settles || life === lives.at(-1) });
    tally.crashes += 1 + life.recoveryCrashes.length;
  }
  await audit(machine, TOPICS[random.below(TOPICS.length)]);
}

async function audit(machine, topic) {
  const { store } = machine;
  const { calls, worlds } = machine.check().verdicts.find((verdict) => verdict.topic === topic);
  const ids = new Set(calls.map(({ id }) => id));
  const isRemoved = (id) => worlds.every(({ deadBefore }) => id < deadBefore);
  const check = () => checkAudit(machine, store, topic, { isOwn: (id) => ids.has(id), isRemoved });
  await machine.drive(check);
  await machine.drive(async () => (await store.eraseDeleted(topic)).reclaimed);
  const { clean, left, doubts } = await machine.drive(check);
  assert(clean, `NOT CLEAN: ${JSON.stringify([left, doubts])}`);
}

async function live(machine, { steps, fault, crashAfterOperations, closes }) {
  const disarm = machine.crashAfter(crashAfterOperations ?? Infinity);
  const lift = fault && machine.inject(fault);
  await machine.run(closes ? [...steps, { do: "close" }] : steps);
  lift?.();
  disarm();
  if (!machine.disk.crashed && !closes) machine.check();
}
