import { relative } from "node:path";
import { JettisonError, quote, type RecoveryReport } from "../api/index.js";
import { fingerprint, salvageFile } from "../log/index.js";
import type { Core } from "../store/core.js";
import type { Recovery, RecoveryOptions } from "./context.js";
import { deriveFromLog } from "./derive.js";
import type { Evidence } from "./evidence.js";
import { Takeover } from "./java/takeover.js";
import { loadTables, reconcile } from "./reconcile.js";
import { redoErasure } from "./redo-erasure.js";
import { removeStaleQueueFiles } from "./stale-files.js";
import { startFromCheckpoint } from "./start-point.js";
import { storeDirectories, syncDirectories } from "./store-directory.js";
import type { StoreLock } from "./store-lock.js";

/**
 * Brings a store from whatever the last run left to a state that is whole and durable. Every step can be cut short
 * and repeated. The caller has yet to finish the deletions that the report lists.
 */
export async function recover(
  core: Core,
  evidence: Evidence,
  lock: StoreLock | undefined,
  options: RecoveryOptions & { isNew: boolean },
): Promise<Recovery> {
  const { log } = core;
  const recovery = assess(core, evidence, lock, options.isNew);
  checkOwnFiles(recovery, options.acceptJournalLoss ?? false);
  if (!options.acceptJournalLoss) checkLogIsThere(recovery);
  if (lock) await prepare(recovery);

  const state = recovery.isTakeover ? undefined : evidence.state;
  // Until the first sync, a power cut can keep a later file's name and lose the first one's. That is a torn tail.
  const wasNeverSynced = state?.endOffset === 0 && evidence.syncedOffset === 0;
  log.minOffset = wasNeverSynced ? 0 : Math.max(log.files.list()[0] ?? 0, state?.minOffset ?? 0);
  const start = state
    ? startFromCheckpoint(core, state, evidence.syncedOffset)
    : new Takeover(core, evidence, recovery.report.warnings);
  await deriveFromLog(recovery, start, options.rebuild === true || evidence.wasRebuilding);
  reconcile(recovery);
  if (lock) await makeDurable(recovery, lock);
  return recovery;
}

function assess(core: Core, evidence: Evidence, lock: StoreLock | undefined, isNew: boolean): Recovery {
  const { state, lockWord, hasAbort } = evidence;
  const { topicConfigs, log } = core;
  const warnings: string[] = [];
  const tableLoads = loadTables(core, warnings);
  // After a clean stop of ours, Java may show in nothing but a changed topic table or a longer log.
  const hasChangedSinceClose = (): boolean => {
    if (state?.closed === undefined || lockWord === "ours") return false;
    const isTableSound = tableLoads.get(topicConfigs)!.source === "main";
    const isTableChanged = isTableSound && fingerprint(topicConfigs.dataVersion.fields) !== state.closed.dataVersion;
    return isTableChanged || log.scan(state.endOffset).next();
  };
  const isTakeover = evidence.showsJava || hasChangedSinceClose();
  const isUnclean = hasAbort || lockWord === "ours" || (!isTakeover && state?.closed === undefined);
  const report: RecoveryReport = {
    lastStop: isNew ? "new" : isUnclean ? "unclean" : "clean",
    takenOver: isTakeover && lockWord !== "ours" && log.files.list().length > 0,
    scannedBytes: 0,
    replayedMessages: 0,
    tornTail: undefined,
    damage: [],
    rebuiltQueues: false,
    rebuiltIndex: false,
    finishedDeletions: [],
    restoredTopics: [],
    pulledBackOffsets: 0,
    warnings,
    durationMs: 0,
  };
  const progress = {
    isDirty: isUnclean || isTakeover,
    queuesSyncedEnd: Infinity,
    lostEndBytes: 0,
    whyRebuilt: undefined,
  };
  return { core, evidence, lock, tableLoads, report, isTakeover, ...progress };
}

function checkOwnFiles({ core, evidence, report }: Recovery, acceptsJournalLoss: boolean): void {
  const { journal, damagedStateFiles } = evidence;
  const { root } = core.settings;
  for (const path of damagedStateFiles) report.warnings.push(`${relative(root, path)} is damaged.`);
  for (const { path, offset } of journal.damaged) {
    report.warnings.push(`${relative(root, path)} has a torn or damaged line at byte ${offset}.`);
  }
  if (journal.lostSeq === undefined || acceptsJournalLoss) return;
  throw new JettisonError(
    "STORE_CORRUPT",
    `Both copies of ${quote(core.paths.journal)} have lost change ${journal.lostSeq}, so deleted messages could ` +
      `come back. Restore the file, or run "jettison store repair" and delete again whatever returns.`,
  );
}

/** Going on would lower every fence and consumer offset to 0, for good, though the volume may only be unmounted. */
function checkLogIsThere({ core, evidence }: Recovery): void {
  const syncedEnd = Math.max(evidence.state?.endOffset ?? 0, evidence.syncedOffset);
  if (syncedEnd === 0 || core.log.files.list().length > 0) return;
  throw new JettisonError(
    "STORE_CORRUPT",
    `${quote(core.paths.commitLog)} has no log file, though the log reached offset ${syncedEnd}. Mount or restore it, ` +
      `or run "jettison store repair" to go on without its messages.`,
  );
}

async function prepare({ core, evidence, report, tableLoads, isDirty, isTakeover }: Recovery): Promise<void> {
  const { disk, settings, paths } = core;
  // A killed process leaves names that can be seen and are not durable. We are about to rely on them.
  if (isDirty) await syncDirectories(disk, [settings.root, ...storeDirectories(settings, paths)]);
  if (report.takenOver) await disk.syncFileSystem?.(paths.commitLog);
  const damagedTables = [...tableLoads.values()].flatMap(({ damaged }) => damaged);
  const damagedJournals = evidence.journal.lostSeq === undefined ? [] : evidence.journal.damaged;
  for (const { path } of [...damagedTables, ...damagedJournals]) {
    const copy = await core.reserve.lend(() => salvageFile(core, path));
    report.warnings.push(`A copy of ${relative(settings.root, path)} is kept as ${copy}.`);
  }
  await core.journal.maintain();
  await redoErasure(core, isTakeover);
}

async function makeDurable({ core, isTakeover, isDirty }: Recovery, lock: StoreLock): Promise<void> {
  for (const table of core.tables) await table.persist();
  // Our word says that the checkpoint describes the files. After Java, that is so only once there is a new one.
  if (!isTakeover) await lock.write("ours");
  await core.checkpointer.save();
  // The last checkpoint may have counted on entries that are about to be cleared.
  if (isDirty) await removeStaleQueueFiles(core);
  if (isTakeover) await core.reserve.lend(() => lock.write("ours"));
  await core.disk.unlink(core.paths.rebuilding);
}
