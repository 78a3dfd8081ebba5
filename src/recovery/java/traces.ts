// The signs by which we know that RocketMQ has run on a store, and what it did there.

import { type CommitLog, fingerprint, type Intent } from "../../log/index.js";
import type { Evidence } from "../evidence.js";

/** `dataVersion` is the topic table's, if that is sound. */
export function hasJavaRun(
  { showsJava, state, lockWord }: Evidence,
  log: CommitLog,
  dataVersion: object | undefined,
): boolean {
  if (showsJava || state?.closed === undefined || lockWord === "ours") return showsJava;
  // After a clean stop of ours, Java may show in nothing but a changed topic table or a longer log.
  const isTableChanged = dataVersion !== undefined && fingerprint(dataVersion) !== state.closed.dataVersion;
  return isTableChanged || log.scan(state.endOffset).next();
}

/** Java takes a torn record for the end of the log, and appends from there. */
export function isOverwrittenByJava(log: CommitLog, { records, writtenAtMs }: Intent): boolean {
  const last = records.at(-1)!;
  const scanner = log.scan(log.files.baseOf(last.physicalOffset));
  while (scanner.nextBelow(last.physicalOffset + last.sizeBytes)) {
    if (scanner.record.storeTimestamp > writtenAtMs) return true;
  }
  return false;
}
