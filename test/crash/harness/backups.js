// What a backup, and the store that is restored from it, are held against in a history of mixed features.
import assert from "node:assert/strict";
import { DIR } from "./machine.js";
import { markedIds, marker } from "./messages.js";
import { openStore, restoreStore } from "./product.js";

const RESTORED = "/data/restored";

/** By message id, each record that readers can get. */
export function readEverywhere(store, places) {
  const records = places.flatMap((topic) => {
    if (store.topicInfo(topic) === undefined) return [];
    const { messages, damaged } = store.read({ topic, queueId: 0, max: 10_000 });
    assert.deepEqual(damaged, []);
    return messages.map(({ body, msgId, queueOffset }) => [msgId, { id: markedIds(body)[0], topic, queueOffset }]);
  });
  return new Map(records);
}

function checkFilesLack(machine, dir, isRemoved) {
  for (const [path, content] of machine.files(dir)) {
    const left = markedIds(content).find(isRemoved);
    assert(left === undefined, `NOT ERASED: ${marker(left)} is in ${path}`);
  }
}

/** False if a crash has cut the backup short. */
export function checkBackup(machine, { dir, removed, isFinished }) {
  checkFilesLack(machine, dir, (id) => removed.has(id));
  const hasManifest = machine.disk.stat(`${dir}/jettison-backup`) !== undefined;
  assert(hasManifest || !isFinished, `LOST: the backup ${dir}`);
  return hasManifest;
}

/** The restored store has what was shown at the backup and still is, and never shows or holds what is removed. */
export async function checkRestore(machine, backup, { places, shownNow, lives, waitMs }) {
  const { disk, clock, options } = machine;
  await machine.drive(() => restoreStore({ from: backup.dir, dir: RESTORED, removalsFrom: DIR, disk, clock }));
  checkFilesLack(machine, RESTORED, (id) => lives.messages.get(id).isRemoved);
  const store = await machine.drive(() => openStore({ ...options, dir: RESTORED, disk, clock }));
  const look = () => {
    const shown = readEverywhere(store, places);
    for (const { id } of shown.values()) {
      const { isRemoved, topic } = lives.messages.get(id);
      assert(!isRemoved, `REVIVED: ${marker(id)} is restored`);
      assert(!lives.hidden.has(topic), `SHOWN: ${marker(id)} is restored, and was hidden`);
    }
    return shown;
  };
  const shown = look();
  for (const [msgId, record] of backup.shown)
    if (shownNow.has(msgId)) assert.deepEqual(shown.get(msgId), record, `LOST: ${marker(record.id)} is not restored`);
  await machine.wait(waitMs);
  look();
  assert.deepEqual(disk.violations, []);
}
