// All that a store has ever removed: its ledger, and the batches that the ledger has forgotten. They are positions and
// names, never keys or messages.
import { dirname } from "node:path";
import * as v from "valibot";
import { aWholeNumber, JettisonError, quote } from "../api/index.js";
import {
  type ArchivedBatch,
  type Ledger,
  ledgerOf,
  LINEAGE,
  type Lineage,
  readArchive,
  readJournal,
  readLineage,
  storedForm,
  type StoredLedger,
} from "../catalog/index.js";
import { BACKUP_MANIFEST, checkFormatVersion, decodeLines, encodeLine, pathsUnder } from "../format/index.js";
import { readState } from "../log/index.js";
import { type Disk, replaceFiles } from "../os/index.js";
import { toWriteError } from "./directories.js";
import { checkFiles, type Machine, readManifest } from "./manifest.js";

const VERSION = 1;
const KIND = "jettison-removals";
const HEAD = v.object({ timeMs: v.number(), lineage: LINEAGE, seq: aWholeNumber(0) });

export interface Removals {
  /** When they were read from their store. */
  timeMs: number;
  lineage: Lineage;
  ledger: Ledger;
  batches: ArchivedBatch[];
}

type Head = StoredLedger & v.InferOutput<typeof HEAD> & { kind: typeof KIND; version: number };

/** From a store, a backup or an export. */
export async function readRemovals(machine: Machine, path: string): Promise<Removals> {
  const { disk } = machine;
  if (disk.stat(path)?.isDirectory === false) return decodeRemovals(path, disk.readFile(path)!);
  if (disk.stat(`${path}/${BACKUP_MANIFEST}`) === undefined) return removalsOfStore(machine, path);
  const manifest = readManifest(disk, path);
  await checkFiles(
    machine,
    path,
    manifest,
    manifest.files.filter(({ name }) => name === "removals"),
  );
  return readRemovals(machine, `${path}/removals`);
}

/** It needs no lock and no log, so it works beside a writer, and on what is left of a store. */
export function removalsOfStore({ disk, clock }: Machine, root: string): Removals {
  const paths = pathsUnder(root);
  const timeMs = clock.nowMs();
  const lineage = readLineage(disk, paths.id);
  if (lineage === undefined || disk.stat(paths.restoring) !== undefined) {
    throw new JettisonError(
      "STORE_NOT_FOUND",
      `${quote(root)} is no finished backup, no export, and no store with a sound jettison/id. Check the path.`,
    );
  }
  // Invariant: each file is read after those that are written after it, so that it is never the older one.
  const { ledger, lostSeq } = readJournal(disk, paths.journal, readState(disk, paths.state).state?.journalSeq ?? 0);
  if (lostSeq !== undefined) throw removalsRefused(root, `have a gap: the journal has lost change ${lostSeq}`);
  return {
    timeMs,
    lineage,
    ledger,
    batches: readArchive(disk.readFile(paths.removals), paths.removals, ledger.archived),
  };
}

export function encodeRemovals({ timeMs, lineage, ledger, batches }: Removals): Buffer {
  const head: Head = {
    kind: KIND,
    version: VERSION,
    timeMs,
    lineage,
    seq: ledger.seq,
    ...storedForm(ledger.snapshot()),
  };
  return Buffer.concat([head, ...batches].map(encodeLine));
}

/** Replaces an earlier export, whole or not at all, and no other file. */
export async function saveRemovals(machine: Machine, from: string, to: string): Promise<Removals> {
  const { disk } = machine;
  const removals = await readRemovals(machine, from);
  try {
    const isInBackup = disk.stat(`${dirname(to)}/${BACKUP_MANIFEST}`) !== undefined;
    if (isInBackup || (disk.stat(to) !== undefined && !isExport(disk, to))) {
      const problem = isInBackup ? "lies within a backup" : "exists, and is no export of removals";
      throw new JettisonError("INVALID_ARGUMENT", `${quote(to)} ${problem}. Give another path.`);
    }
    await replaceFiles(disk, [to], encodeRemovals(removals));
  } catch (error) {
    throw toWriteError(error, to);
  }
  return removals;
}

export function removalsRefused(path: string, problem: string): JettisonError {
  return new JettisonError(
    "REMOVALS_MISMATCH",
    `The removals in ${quote(path)} ${problem}. Use other removals or another backup, or restore without removals and delete again whatever returns.`,
  );
}

function isExport(disk: Disk, path: string): boolean {
  const { isDirectory, sizeBytes } = disk.stat(path)!;
  return !isDirectory && (sizeBytes === 0 || disk.readFile(path)!.subarray(0, 64).includes(`{"kind":"${KIND}"`));
}

function decodeRemovals(path: string, saved: Buffer): Removals {
  // An export may have been through a mail or an editor.
  const content = Buffer.from(
    `${saved
      .toString()
      .trim()
      .replaceAll(/\s*[\r\n]\s*/g, "\n")}\n`,
  );
  const [head] = decodeLines<Head>(content.subarray(0, content.indexOf("\n") + 1)).values;
  if (head?.kind === KIND) checkFormatVersion(path, head.version, VERSION);
  const parsed = v.safeParse(HEAD, head);
  if (head?.kind !== KIND || !parsed.success)
    throw removalsRefused(path, "cannot be read: the file is damaged, or is no export");
  const ledger = ledgerOf(path, head);
  return { ...parsed.output, ledger, batches: readArchive(content, path, ledger.archived) };
}
