import { randomUUID } from "node:crypto";
import type { RestoreReport } from "../api/index.js";
import { type ArchivedBatch, type GraceState, type Ledger, type Lineage, readJournal } from "../catalog/index.js";
import { type LoadedState, readState } from "../log/index.js";
import { CatchUp } from "./catch-up.js";
import { traceDescent } from "./descent.js";
import { checkFiles, damagedBackup, type Machine, type Manifest, readManifest } from "./manifest.js";
import { isStore, readRemovals } from "./removals.js";

const MAY_RETURN = "Whatever was deleted, purged or erased after the backup is back, and must be removed again.";
const NONE_GIVEN = `No removals were given. ${MAY_RETURN}`;
const NONE_NEWER = `The removals are no newer than the backup. ${MAY_RETURN}`;
const MAY_STAY =
  "The removals come from a store that was itself restored without any. What came back then is back here too.";

/** All that a restore will write, but for the backup's own files. */
export interface RestorePlan {
  from: string;
  manifest: Manifest;
  state: LoadedState;
  /** With the removals since the backup committed, and yet to be carried out. */
  ledger: Ledger;
  batches: ArchivedBatch[];
  lineage: Lineage;
  graces: ReadonlyMap<string, GraceState>;
  report: Omit<RestoreReport, "dir">;
}

/** Reads the small files alone, so that a refusal comes at once. It changes nothing. */
export async function planRestore(
  machine: Machine,
  from: string,
  removalsFrom: string | undefined,
): Promise<RestorePlan> {
  const { disk } = machine;
  const manifest = readManifest(disk, from);
  await checkFiles(machine, from, manifest, manifest.files);
  const { state } = readState(disk, `${from}/state`);
  const { ledger, lostSeq } = readJournal(disk, `${from}/journal`, state?.journalSeq ?? 0);
  if (state === undefined || lostSeq !== undefined) throw damagedBackup(from, "lacks its state or its journal");
  const { endOffset } = state;
  const own = await readRemovals(machine, from);
  const removals = removalsFrom === undefined ? own : await readRemovals(machine, removalsFrom);
  const origin = { lineage: manifest.lineage, ledger, endOffset, throughSeq: own.ledger.seq };
  const descent = traceDescent(origin, removals, removalsFrom ?? from);

  // The restored store writes other messages from the backup's end on, so it is another store.
  const { id, ancestors, losses } = manifest.lineage;
  const branchAt = removals.lineage.ancestors.findIndex((ancestor) => ancestor.id === id);
  const restoresSince = branchAt < 0 ? [] : removals.lineage.ancestors.slice(branchAt);
  const throughSeq = restoresSince[0]?.throughSeq ?? removals.ledger.seq;
  let lack = restoresSince.some((restore) => restore.lacksRemovals) ? MAY_STAY : undefined;
  const isNewer = removals.ledger.seq > own.ledger.seq || removals.timeMs > own.timeMs;
  if (removalsFrom === undefined) lack = NONE_GIVEN;
  else if (!isNewer && !isStore(disk, removalsFrom)) lack = NONE_NEWER;
  const lacksRemovals = lack !== undefined;
  const ancestor = { id, seq: ledger.seq, endOffset, throughSeq, lacksRemovals };
  const lineage = { id: randomUUID(), ancestors: [...ancestors, ancestor], losses };
  const batches = own.batches.filter(({ batch }) => batch <= ledger.archived);

  const topicsWithQueues = new Set(state.topics.map(([name]) => name));
  const catchUp = new CatchUp(ledger, { minOffset: manifest.log[0]?.base ?? 0, endOffset, topicsWithQueues }, descent);
  catchUp.run(removals.ledger);
  const { applied, graces, warnings } = catchUp;
  const report = {
    backupTimeMs: manifest.timeMs,
    removalsTimeMs: removalsFrom === undefined ? undefined : removals.timeMs,
    applied,
    hidden: [...graces.keys()],
    warnings: [...(lack === undefined ? [] : [lack]), ...warnings],
  };
  return { from, manifest, state, ledger, batches, lineage, graces, report };
}
