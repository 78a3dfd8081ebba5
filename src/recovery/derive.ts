import type { Recovery } from "./context.js";
import { type LogEnd, type Walk, walkLog } from "./log-walk.js";
import { discardQueues, markRebuilding, removeUnusedIndexFiles, restoreNextOffsets } from "./rebuild.js";
import { Replay, type ReplayPlan } from "./replay.js";
import { settleEnd } from "./settle-end.js";
import type { StartPoint } from "./start-point.js";

const LOG_IS_BEHIND = "the log ends below the checkpoint";

/**
 * Finds the log's end, and brings the queues and the index up to it. One walk from the start point usually does both.
 * Whatever needs more of the log than that gets a second walk.
 */
export async function deriveFromLog(recovery: Recovery, start: StartPoint, rebuildsAll: boolean): Promise<void> {
  const { core, lock, report } = recovery;
  const { log, index } = core;
  const continuesIndex = !rebuildsAll && !recovery.isTakeover && start.indexFrom === start.queuesFrom;
  if (lock && continuesIndex) await readyIndex(recovery);
  const end = await replay(recovery, start.walk, {
    queuesFrom: rebuildsAll || start.whyRebuild() !== undefined ? Infinity : start.queuesFrom,
    indexFrom: lock && continuesIndex ? start.indexFrom : Infinity,
    admits: start.admits,
  });
  if (rebuildsAll || start.whyRebuild() !== undefined) await start.beforeRebuild?.();
  await settleEnd(recovery, start, end);
  if (report.lastStop === "unclean") recovery.queuesSyncedEnd = start.queuesFrom;

  // Index entries are in the log's order, which those of records that were cut would break.
  const isIndexAhead = index.files.some(({ header }) => header.lastPhysicalOffset >= log.endOffset);
  const dropsIndex = rebuildsAll || isIndexAhead;
  const indexFrom = dropsIndex ? log.minOffset : lock && continuesIndex ? Infinity : start.indexFrom;
  // A checkpoint that knows a longer log, as in a copy of a running store, may not describe the queue files either.
  const isLogBehind = !recovery.isTakeover && log.endOffset < start.queuesFrom;
  const whyStale = start.whyRebuild() ?? (isLogBehind ? LOG_IS_BEHIND : undefined);
  const whyRebuild = rebuildsAll ? "a rebuild was asked for, or was cut short" : whyStale;
  if (lock && (whyRebuild !== undefined || indexFrom < Infinity)) await markRebuilding(core);
  if (dropsIndex) await index.unmap().then(() => index.load([]));
  if (lock === undefined) index.unindexedFrom = indexFrom;
  else if (dropsIndex || !continuesIndex) await readyIndex(recovery);

  await walkAgain(recovery, whyRebuild, lock ? indexFrom : Infinity);
  report.rebuiltIndex = indexFrom === log.minOffset && (dropsIndex || !continuesIndex) && log.endOffset > log.minOffset;
}

async function readyIndex({ core, isDirty }: Recovery): Promise<void> {
  await removeUnusedIndexFiles(core);
  const newest = core.index.files.at(-1);
  if (isDirty && newest !== undefined && newest.freeEntries > 0) newest.relink();
}

async function walkAgain(recovery: Recovery, whyRebuild: string | undefined, indexFrom: number): Promise<void> {
  const { core, report } = recovery;
  const { minOffset, endOffset } = core.log;
  const queuesFrom = whyRebuild === undefined ? Infinity : minOffset;
  const nextOffsets = whyRebuild === undefined ? [] : await discardQueues(core);
  const from = Math.min(queuesFrom, indexFrom);
  if (from < endOffset)
    await replay(recovery, { from, syncedEnd: endOffset, limit: endOffset }, { queuesFrom, indexFrom });
  restoreNextOffsets(core, nextOffsets);
  if (whyRebuild === undefined || endOffset === minOffset) return;
  recovery.isDirty = report.rebuiltQueues = true;
  // That is a precaution and no fault of the queues. The log's loss is reported already.
  if (whyRebuild === LOG_IS_BEHIND) return;
  recovery.whyRebuilt = whyRebuild;
  report.warnings.push(`The queues were rebuilt from the log, because ${whyRebuild}.`);
}

async function replay({ core, report }: Recovery, walk: Walk, plan: ReplayPlan): Promise<LogEnd> {
  const replayer = new Replay(core, plan);
  const end = await walkLog(core, walk, report, (record, physicalOffset) => replayer.visit(record, physicalOffset));
  report.replayedMessages += replayer.replayedMessages;
  const { length, 0: first } = replayer.misnumbered;
  if (length > 0)
    report.warnings.push(
      `Records left out for a queue offset that cannot be right: ${length}, from log offset ${first}.`,
    );
  return end;
}
