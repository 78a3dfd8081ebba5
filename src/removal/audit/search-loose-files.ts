// Files that may have records anywhere in them, and whose layout is not to be trusted.

import { basename } from "node:path";
import type { AuditPlace } from "../../api/index.js";
import {
  MAGIC_PREFIX,
  MAGIC_V1,
  MAGIC_V2,
  MIN_RECORD_BYTES,
  RECORD,
  RecordCursor,
  Region,
} from "../../format/index.js";
import { type Environment, type LogFiles, salvageStartOf } from "../../log/index.js";
import { type Disk, isAllZero, type OpenFile, withFileAsync } from "../../os/index.js";
import { isTorn } from "../erasure/scrub-salvage.js";
import type { AuditedTopic } from "./audited-topic.js";
import type { Findings } from "./findings.js";

const CHUNK_BYTES = 128 * 1024;
/** Bounds what a false header can make us read. */
const MAX_RECORD_BYTES = 64 * 1024 * 1024;
/** A symbolic link may lead in a circle. */
const MAX_DEPTH = 8;

const FRAGMENTS = "It has parts of records, and nobody can tell whose. Erase the topic again, or remove the file.";
const TORN_COPY = "It has part of a record, and nobody can tell whose. Move the file out of the store, or remove it.";

export async function searchLooseFiles(
  { disk, paths }: Pick<Environment, "disk" | "paths">,
  log: Pick<LogFiles, "pathOf">,
  topic: AuditedTopic,
  findings: Findings,
): Promise<void> {
  const isLogFile = (path: string): boolean => path === log.pathOf(Number(basename(path)) || 0);
  for (const directory of [paths.own, paths.commitLog, `${paths.root}/compaction`]) {
    await forEachFile(disk, findings, "other-files", directory, async (path, sizeBytes) => {
      if (isLogFile(path) || path === paths.reserve || path.startsWith(`${paths.trash}/`)) return;
      const inSalvage = path.startsWith(`${paths.salvage}/`) ? path.slice(paths.salvage.length + 1).split("/") : [];
      const place = inSalvage.length > 0 ? "salvage" : "other-files";
      // No record that was cut from the log is alive, wherever it lay.
      const isCutLog = inSalvage.length > 1 && salvageStartOf(inSalvage[0]!) !== undefined;
      const visit = (record: RecordCursor): void => {
        if (isCutLog ? topic.owns(record) : topic.isLeft(record))
          findings.addLeft(place, path, topic.kindOf(record), record.sizeBytes);
      };
      // An empty one may be a pipe, which would block.
      const rest =
        sizeBytes > 0
          ? await withFileAsync(disk, path, "read", (file) => findRecords(file, findings, visit))
          : undefined;
      if (isCutLog && rest?.hasFragments) findings.addDoubt(place, path, FRAGMENTS);
      // A file that is being packed ends anywhere, and the log still has each of its records.
      else if (rest?.hasTornRecord && path !== paths.packing) findings.addDoubt(place, path, TORN_COPY);
      findings.addSearched(place, 1, sizeBytes);
    });
  }
}

export async function forEachFile(
  disk: Disk,
  findings: Findings,
  place: AuditPlace,
  path: string,
  visit: (path: string, sizeBytes: number) => Promise<void> | void,
  depth = 0,
): Promise<void> {
  await findings.attempt(place, path, async () => {
    const status = disk.stat(path);
    if (!status?.isDirectory) return status && visit(path, status.sizeBytes);
    if (depth === MAX_DEPTH)
      return findings.addDoubt(place, path, "It is nested too deeply. Move it out of the store.");
    for (const { name } of disk.list(path) ?? [])
      await forEachFile(disk, findings, place, `${path}/${name}`, visit, depth + 1);
  });
}

/** Visits each whole record. Tells whether there is anything but zeros between them, and whether that has a header. */
async function findRecords(
  file: OpenFile,
  findings: Findings,
  visit: (record: RecordCursor) => void,
): Promise<{ hasFragments: boolean; hasTornRecord: boolean }> {
  const { sizeBytes } = file.stat();
  let [hasFragments, hasTornRecord] = [false, false];
  let wantedBytes = CHUNK_BYTES;
  for (let position = 0; position < sizeBytes;) {
    const bytes = Buffer.alloc(Math.min(wantedBytes, sizeBytes - position));
    file.read(bytes, position);
    const record = new RecordCursor(new Region(bytes));
    // A header that starts beyond this is looked at with the next chunk.
    const end = position + bytes.length === sizeBytes ? bytes.length : bytes.length - MIN_RECORD_BYTES;
    let at = 0;
    for (wantedBytes = CHUNK_BYTES; at < end;) {
      const magicAt = bytes.indexOf(MAGIC_PREFIX, at + RECORD.magic);
      const start = magicAt < 0 ? end : Math.min(end, magicAt - RECORD.magic);
      hasFragments ||= !isAllZero(bytes.subarray(at, start));
      if ((at = start) === end) break;
      const claimedBytes = bytes.readInt32BE(at);
      const isCutByChunk = at + claimedBytes > bytes.length && position + at + claimedBytes <= sizeBytes;
      if (isCutByChunk && claimedBytes <= MAX_RECORD_BYTES) {
        wantedBytes += claimedBytes;
        break;
      }
      const isWhole = record.moveTo(at, bytes.length) && record.bodyCrcHolds() && !isTorn(record);
      if (isWhole) visit(record);
      else hasFragments = true;
      hasTornRecord ||= !isWhole && isHeaderAt(bytes, at);
      at += isWhole ? record.sizeBytes : 1;
    }
    position += at;
    await findings.pause();
  }
  return { hasFragments, hasTornRecord };
}

function isHeaderAt(bytes: Buffer, at: number): boolean {
  if (at + RECORD.bodyCrc > bytes.length) return false;
  const [sizeBytes, magic] = [bytes.readInt32BE(at + RECORD.sizeBytes), bytes.readInt32BE(at + RECORD.magic)];
  return (magic === MAGIC_V1 || magic === MAGIC_V2) && sizeBytes >= MIN_RECORD_BYTES && sizeBytes <= MAX_RECORD_BYTES;
}
