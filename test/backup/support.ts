import { expect } from "vitest";
import { openStore, restoreStore, verifyStore } from "../../src/index.js";
import { simulatedStore } from "../support/simulated.js";
import { fill, numbered, SMALL } from "../support/stores.js";

export const SECRET = "s3cr3t";
export const DEAD_LETTERS = "%DLQ%g";
export const KEPT = numbered("kept-", 40);

/** The topics "t" and "kept", record by record and over several files, each with a dead letter and a delayed message. */
export async function interleaved(options = {}) {
  const machine = await simulatedStore(["t", "kept", DEAD_LETTERS], options);
  const { store } = machine;
  const secret = { topic: "t", body: SECRET.repeat(50), keys: "person" };
  await store.appendBatch([
    { ...secret, delayLevel: 2 },
    { ...secret, topic: DEAD_LETTERS, properties: { RETRY_TOPIC: "t" } },
    { topic: DEAD_LETTERS, body: "letter", properties: { RETRY_TOPIC: "kept" } },
  ]);
  await store.appendBatch(KEPT.flatMap((body) => [{ topic: "kept", body, keys: body }, secret]));
  return withBackups(machine);
}

export function withBackups(machine) {
  const { disk, clock, store } = machine;
  let restores = 0;
  const filesUnder = (path) =>
    (disk.list(path) ?? [])
      .flatMap(({ name, isDirectory }) => (isDirectory ? filesUnder(`${path}/${name}`) : [`${path}/${name}`]))
      .sort();
  return {
    ...machine,
    filesUnder,
    holding: (dir, text = SECRET) => filesUnder(dir).filter((path) => disk.readFile(path).includes(text)),
    /** Restores into a new directory, checks the store and opens it. */
    async restore(removalsFrom, from = "/backup", options = {}) {
      const dir = `/restored-${++restores}`;
      const report = await restoreStore({ from, dir, removalsFrom, disk, clock });
      expect((await verifyStore({ dir, disk, clock })).faults).toEqual([]);
      const restored = await openStore({ dir, disk, clock, ...SMALL, ...options });
      expect(restored.recovery).toMatchObject({ lastStop: "clean", warnings: [] });
      return { restored, report, dir };
    },
    write(path, content, position = 0) {
      const file = disk.open(path, "create");
      file.write(Buffer.from(content), position);
      file.close();
    },
    /** Enough for the log to move on by a few files. */
    flood: (target = store) => fill(target, "kept", numbered("later".repeat(400), 12), { keys: [] }),
  };
}
