import { DIR } from "./machine.js";

const [A, B] = ["A", "X_A"];

export const create = (topic, queues = 2) => ({ do: "create", topic, queues });
export const append = (topic, details) => ({ do: "append", topic, ...details });
export const remove = (topic, details) => ({ do: "delete", topics: [topic], ...details });
export const commit = (topic, details) => ({ do: "commit", topic, group: "billing", ...details });
export const wait = (ms) => ({ do: "wait", ms });
export const repeat = (count, stepAt) => Array.from({ length: count }, (_, index) => stepAt(index)).flat();
const batch = (messages) => ({ do: "batch", messages });
const reclaimed = { do: "reclaimed" };

/** Two topics whose records share sectors, with consumer offsets, and with parked and retried copies. */
export const POPULATED = [
  create(A),
  create(B),
  batch(repeat(12, (index) => ({ topic: index % 2 ? B : A, queueId: index % 3 ? 0 : 1 }))),
  append(A, { delayLevel: 2 }),
  append(B, { delayLevel: 2 }),
  { do: "retry", topic: A },
  { do: "retry", topic: B },
  { do: "retry", topic: A, delayLevel: 2 },
  commit(A, { behind: 1 }),
  commit(B, { behind: 2 }),
];

const ERASING_BLOCKS = {
  options: { commitLogFileSize: 16_384 },
  setup: [
    ...[create(A), create(B), append(A, { sizeBytes: 15_000 }), append(A, { sizeBytes: 2000 })],
    ...[append(B), append(A, { sizeBytes: 6000 }), append(A, { sizeBytes: 6000 }), append(B)],
  ],
  steps: [remove(A, { erase: true }), reclaimed],
};

/** Leaves queues that have no config, as RocketMQ does when it is killed in the middle of a deletion. */
async function dropConfig(machine, topic) {
  const table = JSON.parse(machine.disk.readFile(`${DIR}/config/topics.json`));
  delete table.topicConfigTable[topic];
  for (const name of ["topics.json", "topics.json.bak"]) {
    await machine.overwrite(`config/${name}`, Buffer.from(JSON.stringify(table)));
  }
  machine.ledger.finish(machine.ledger.begin({ kind: "delete", topic }).id, { outcome: "ok" });
}

/**
 * `steps` are what is crashed or failed. They follow `setup`, and, if there is one, a stop, `whileStopped` and a start.
 * A step with `turns` is still running when the next begins.
 */
export const SCENARIOS = {
  "creating a topic": { setup: POPULATED, steps: [create("__proto__"), append("__proto__")] },
  appending: { setup: [create(A)], steps: [append(A), append(A, { turns: 2 }), append(A, { queueId: 1 }), wait(2000)] },
  "rolling to new files": {
    setup: POPULATED,
    steps: [batch(repeat(9, () => ({ topic: A, sizeBytes: 300 }))), append(B, { sizeBytes: 3000 }), wait(2000)],
  },
  "committing offsets": {
    setup: POPULATED,
    steps: [commit(A, { turns: 3 }), commit(B, { group: "audit" }), append(A), commit(A), wait(2000)],
  },
  "deleting a topic": { setup: POPULATED, steps: [remove(A), reclaimed] },
  "deleting a topic under load": {
    setup: POPULATED,
    steps: [
      append(A, { turns: 0 }),
      remove(A, { turns: 0 }),
      ...repeat(4, () => [append(A, { turns: 1 }), commit(A, { turns: 1 }), append(B, { turns: 2 })]),
    ],
  },
  "deleting two topics at once": { setup: POPULATED, steps: [{ do: "delete", topics: [A, B] }, reclaimed] },
  "re-creating a topic": { setup: POPULATED, steps: [remove(A, { turns: 0 }), create(A, 1), append(A), commit(A)] },
  "sweeping unused queues": {
    // Until the sweep there is no fence, so a retried or parked copy would rightly be readable.
    setup: POPULATED.filter((step) => step.do !== "retry" && !step.delayLevel),
    whileStopped: (machine) => dropConfig(machine, A),
    steps: [{ do: "sweep" }, reclaimed, create(A), append(A)],
  },
  "erasing a topic": { setup: POPULATED, steps: [remove(A, { erase: true }), append(B), reclaimed] },
  "erasing whole blocks and files": ERASING_BLOCKS,
  "erasing where holes cannot be punched": { ...ERASING_BLOCKS, disk: { punchHoles: false } },
  "erasing an earlier topic of the same name": {
    setup: [...POPULATED, remove(A), create(A), append(A)],
    steps: [{ do: "eraseDeleted", topic: A }, reclaimed],
  },
  "purging a topic": { setup: POPULATED, steps: [{ do: "purge", topic: A }, append(A), reclaimed] },
  "purging and erasing": { setup: POPULATED, steps: [{ do: "purge", topic: A, erase: true }, append(A), reclaimed] },
  "erasing a key": {
    setup: [
      ...POPULATED,
      batch(repeat(4, () => ({ topic: A }))),
      { do: "retry", topic: A },
      append(A, { delayLevel: 1 }),
    ],
    steps: [
      append(A, { turns: 0 }),
      append(A, { turns: 0 }),
      { do: "eraseByKey", topic: A, key: "even", turns: 0 },
      ...repeat(2, () => append(A)),
      reclaimed,
    ],
  },
  "a topic's retention": {
    setup: POPULATED,
    steps: [{ do: "retain", topic: A, retentionMs: 2000 }, wait(1500), append(A), wait(12_000)],
  },
  "the store's retention by size": {
    options: { retentionBytes: 8192 },
    setup: [...POPULATED, wait(6000), remove(A)],
    steps: [batch(repeat(4, () => ({ topic: B, sizeBytes: 3000 }))), wait(12_000)],
  },
  "the store's retention by age": {
    options: { retentionMs: 30_000 },
    setup: [...POPULATED, wait(6000), append(B, { sizeBytes: 3000 }), wait(20_000), append(B, { sizeBytes: 3000 })],
    steps: [wait(25_000)],
  },
  "packing after a deletion": {
    options: { compaction: true },
    setup: [...POPULATED, append(A, { sizeBytes: 3000 })],
    steps: [{ do: "hold", topic: A, ms: 500 }, remove(A), append(B), reclaimed],
  },
  "erasing from packed files": {
    setup: [...POPULATED, { do: "purge", topic: A }, { do: "compact" }],
    steps: [remove(B, { erase: true, turns: 0 }), { do: "compact" }, reclaimed],
  },
  "delivering delayed messages": { setup: POPULATED, steps: [append(B, { delayLevel: 1 }), wait(7000)] },
  closing: { setup: [...POPULATED, remove(A, { erase: true })], steps: [append(B, { turns: 0 }), { do: "close" }] },
};
