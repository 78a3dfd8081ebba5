// An export may be the only record of what a lost store had removed, and a timer goes on replacing it.
import { dirname } from "node:path";
import { errorCode, JettisonError, quote } from "../api/index.js";
import { BACKUP_MANIFEST } from "../format/index.js";
import { type Disk, type OpenFile, sleep, withFileAsync } from "../os/index.js";
import { checkOutside, toWriteError } from "./directories.js";
import type { Machine } from "./manifest.js";
import { encodeRemovals, isExport, readRemovals, type Removals } from "./removals.js";

const LOCK_WAIT_MS = 50;
const LOCK_TRIES = 200;

/** Replaces an earlier export, whole or not at all, and no other file. */
export async function saveRemovals(machine: Machine, from: string, givenTo: string): Promise<Removals> {
  const { disk, clock } = machine;
  // To replace the link itself would leave a stale export on the disk that it points to.
  const to = disk.followLinks?.(givenTo) ?? givenTo;
  const draft = `${to}.jettison-draft`;
  const replace = async (file: OpenFile): Promise<Removals | undefined> => {
    // Invariant: exports take turns, from their reading to their rename. Otherwise an older one could come last.
    if (!file.tryLock() || !isStillAt(disk, draft, file)) return undefined;
    try {
      const removals = await joinEarlier(machine, await readRemovals(machine, from), to);
      file.resize(0);
      file.write(encodeRemovals(removals), 0);
      await file.sync();
      disk.rename(draft, to);
      return removals;
    } catch (error) {
      await disk.unlink(draft).catch(() => {});
      throw error;
    }
  };
  try {
    checkTarget(disk, to, from);
    for (let tries = 0; tries < LOCK_TRIES; tries++) {
      const saved = await withFileAsync(disk, draft, "create", replace);
      if (saved !== undefined) return await disk.syncDirectory(dirname(to)).then(() => saved);
      await sleep(clock, LOCK_WAIT_MS);
    }
  } catch (error) {
    throw toWriteError(error, to);
  }
  throw new JettisonError("STORE_LOCKED", `Another export is writing ${quote(to)}. Try again when it has ended.`);
}

function checkTarget(disk: Disk, to: string, from: string): void {
  const refuse = (problem: string): never => {
    throw new JettisonError("INVALID_ARGUMENT", `${quote(to)} ${problem}. Give another path.`);
  };
  checkOutside(disk, to, from);
  if (!disk.stat(dirname(to))?.isDirectory) refuse("lies in a directory that does not exist");
  if (disk.stat(`${dirname(to)}/${BACKUP_MANIFEST}`) !== undefined) refuse("lies within a backup");
  if (disk.stat(to) !== undefined && !isExport(disk, to)) refuse("exists, and is no export of removals");
}

function isStillAt(disk: Disk, path: string, file: OpenFile): boolean {
  const named = disk.stat(path);
  return named !== undefined && named.fileId === file.stat().fileId;
}

/** Refuses removals that lack some of the earlier export's, and keeps the batches that their store has lost. */
async function joinEarlier(machine: Machine, removals: Removals, path: string): Promise<Removals> {
  if (machine.disk.stat(path) === undefined) return removals;
  const earlier = await readRemovals(machine, path).catch((error: unknown) => {
    if (errorCode(error) !== "REMOVALS_MISMATCH") throw error;
  });
  if (earlier === undefined) return removals;
  const { lineage, ledger } = removals;
  const isSameStore = lineage.id === earlier.lineage.id;
  const throughSeq = isSameStore
    ? ledger.seq
    : lineage.ancestors.find(({ id }) => id === earlier.lineage.id)?.throughSeq;
  if (throughSeq === undefined || throughSeq < earlier.ledger.seq) {
    throw new JettisonError(
      "REMOVALS_MISMATCH",
      `${quote(path)} has ${throughSeq === undefined ? "another store's" : "newer"} removals, which would be lost. ` +
        `Check the store's directory, or move that file away and keep it as long as its backups.`,
    );
  }
  const byNumber = new Map([...earlier.batches, ...removals.batches].map((batch) => [batch.batch, batch]));
  return isSameStore ? { ...removals, batches: [...byNumber.values()] } : removals;
}
