// All that a store has ever removed: its ledger, and the batches that the ledger has forgotten. They are positions and
// names, never keys or messages.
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
import { type Disk, withFile } from "../os/index.js";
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
  if (isStore(disk, path)) return removalsOfStore(machine, path);
  if (disk.stat(path)?.isDirectory === false) return decodeRemovals(path, disk.readFile(path)!);
  const manifest = readManifest(disk, path);
  await checkFiles(
    machine,
    path,
    manifest,
    manifest.files.filter(({ name }) => name === "removals"),
  );
  return readRemovals(machine, `${path}/removals`);
}

/** True if it is neither a file nor a backup. */
export function isStore(disk: Disk, path: string): boolean {
  return disk.stat(path)?.isDirectory !== false && disk.stat(`${path}/${BACKUP_MANIFEST}`) === undefined;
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

export function removalsRefused(path: string, problem: string): JettisonError {
  return new JettisonError(
    "REMOVALS_MISMATCH",
    `The removals in ${quote(path)} ${problem}. Use other removals or another backup, or restore without removals and delete again whatever returns.`,
  );
}

/** Also true for a damaged one. Never for a device or a pipe, which has no length. */
export function isExport(disk: Disk, path: string): boolean {
  const { isDirectory, sizeBytes } = disk.stat(path)!;
  const start = Buffer.alloc(64);
  if (!isDirectory && sizeBytes > 0) withFile(disk, path, "read", (file) => file.read(start, 0));
  return start.includes(`{"kind":"${KIND}"`);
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
