// Whether a store's removals speak of the log that a backup has.
import { isDeepStrictEqual } from "node:util";
import { type Ledger, type LedgerSnapshot, ledgerOf, type Lineage, type Loss } from "../catalog/index.js";
import { type Removals, removalsRefused } from "./removals.js";

/** A backup, as far as removals are concerned. */
export interface Origin {
  lineage: Lineage;
  ledger: Ledger;
  endOffset: number;
  /** The last change that the backup's own removals have. */
  throughSeq: number;
}

export interface Descent {
  /** Between them, these have every removal since the backup began. Oldest first. */
  ledgers: LedgerSnapshot[];
  /** What the store has lost of its log since. */
  losses: Loss[];
}

/** Refuses removals unless they are those of the backup's store, or of one that was restored from it, and are all there. */
export function traceDescent(backup: Origin, removals: Removals, path: string): Descent {
  const { lineage, ledger } = removals;
  const { id, ancestors } = backup.lineage;
  const branch = lineage.ancestors.find((ancestor) => ancestor.id === id);
  const diverged =
    "come from a store that has gone another way since before the backup, and so has other messages at its offsets";
  if (lineage.id !== id && branch === undefined) {
    const isRelated = (ancestors[0]?.id ?? id) === (lineage.ancestors[0]?.id ?? lineage.id);
    throw removalsRefused(path, isRelated ? diverged : "come from another store than the backup does");
  }
  if (branch && (branch.seq < backup.ledger.seq || branch.endOffset < backup.endOffset))
    throw removalsRefused(path, diverged);
  const losses = lineage.losses.slice(backup.lineage.losses.length);
  if (losses.some(({ kind }) => kind === "journal"))
    throw removalsRefused(path, "have a gap: a repair went on without some of the journal's changes");
  if ((branch?.throughSeq ?? ledger.seq) < backup.throughSeq || ledger.archived < backup.ledger.archived)
    throw removalsRefused(path, "are older than the backup");

  const batches = new Map(removals.batches.map((batch) => [batch.batch, batch]));
  const ledgers: LedgerSnapshot[] = [];
  for (let number = backup.ledger.archived + 1; number <= ledger.archived; number++) {
    const batch = batches.get(number);
    if (batch === undefined)
      throw removalsRefused(path, `have a gap: batch ${number} of the older ones is missing or damaged`);
    ledgers.push(ledgerOf(path, batch).snapshot());
  }
  ledgers.push(ledger.snapshot());

  // A copy of a store's directory has its id, and numbers its own changes on from there.
  const lastShared = ledgers.flatMap(({ history }) => history).findLast(({ seq }) => seq <= backup.ledger.seq);
  const [ours, theirs] = [backup.ledger.history.at(-1), lastShared].map((last) => [
    last?.seq,
    last?.topic,
    last?.timeMs,
  ]);
  if (!isDeepStrictEqual(ours, theirs)) throw removalsRefused(path, diverged);
  return { ledgers, losses };
}
