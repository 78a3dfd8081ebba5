import { highestFence } from "../catalog/index.js";
import { writeDurably } from "../os/index.js";
import type { Recovery } from "./context.js";
import { cutTail, dirtyAgain, findTornRanges } from "./log-tail.js";
import type { LogEnd } from "./log-walk.js";
import type { StartPoint } from "./start-point.js";

/** Makes the end that the walk found the log's end: durably, with nothing behind it and no fence beyond it. */
export async function settleEnd(recovery: Recovery, start: StartPoint, end: LogEnd): Promise<void> {
  const { core, report, lock, isTakeover } = recovery;
  const { log, ledger, journal, disk, paths, reserve } = core;
  const { endOffset } = end;
  const syncedEnd = isTakeover ? start.walk.from : start.walk.syncedEnd;
  log.endOffset = endOffset;
  log.lastRecordOffset = end.lastRecordOffset;
  log.lastStoreTimestamp = end.lastStoreTimestamp;
  log.durableOffset = lock ? Math.min(syncedEnd, endOffset) : endOffset;
  log.sealed.openAt(endOffset);
  if (endOffset < syncedEnd) {
    recovery.isDirty = true;
    recovery.lostEndBytes = syncedEnd - endOffset;
    report.warnings.push(
      `The log was synced up to offset ${syncedEnd}, and is damaged or missing from ${endOffset} on.`,
    );
  }
  const torn = recovery.isDirty ? findTornRanges(core, end) : [];
  const tornBytes = torn.reduce((sum, [from, to]) => sum + to - from, 0);
  if (tornBytes > 0) report.tornTail = { physicalOffset: torn[0]![0], bytes: tornBytes, savedAs: undefined };

  const entries = start.fences(endOffset);
  // Invariant: no fence is beyond the log's end when writes begin. The records written there would be born dead.
  const hasFenceBeyondEnd = ledger.namesWhere((topic) => highestFence(topic) > endOffset).length > 0;
  if (hasFenceBeyondEnd) entries.push({ kind: "lower", fence: endOffset });
  if (lock === undefined) return ledger.apply(ledger.seq, entries);

  // In this order the cut's sync saves the tail too, which is then written once and not twice.
  if (!isTakeover) await reserve.lend(async () => dirtyAgain(core, end));
  if (recovery.isDirty) await cutTail(core, torn, report);
  await core.flusher.sync();
  if (recovery.isDirty) await reserve.lend(() => core.syncedMark.reset(endOffset));
  if (entries.length > 0) await journal.commit(entries);
  // Not before the fences: after a crash, this file would make Java's clean stop look unclean, which proves less.
  await reserve.lend(() => writeDurably(disk, paths.abort, Buffer.from(String(process.pid))));
  await disk.syncDirectory(core.settings.root);
}
