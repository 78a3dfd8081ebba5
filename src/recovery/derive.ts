import type { Recovery } from "./context.js";
import { type LogEnd, type Walk, walkLog } from "./log-walk.js";
import { discardQueues, markRebuilding, restoreNextOffsets } from "./rebuild.js";
import { Replay, type ReplayPlan } from "./replay.js";
import { settleEnd } from "./settle-end.js";
import type { StartPoint } from "./start-point.js";

const LOG_IS_BEHIND = "the log ends below the checkpoint";

/**
 * Finds the log's end, and brings the queues and the projections up to it. One walk from the start point usually does both.
 * Whatever needs more of the log than that gets a second walk.
 */
export async function deriveFromLog(recovery: Recovery, start: StartPoint, rebuildsAll: boolean): Promise<void> {
  const { log, lock, report } = recovery;
  const { projections } = log;
  const continuesProjections = !rebuildsAll && !recovery.isTakeover && start.projectFrom === start.queuesFrom;
  if (lock && continuesProjections) await resumeProjections(recovery);
  const end = await replay(recovery, start.walk, {
    queuesFrom: rebuildsAll || start.whyRebuild() !== undefined ? Infinity : start.queuesFrom,
    projectFrom: lock && continuesProjections ? start.projectFrom : Infinity,
    admits: start.admits,
  });
  if (rebuildsAll || start.whyRebuild() !== undefined) await start.beforeRebuild?.();
  await settleEnd(recovery, start, end);
  if (report.lastStop === "unclean") recovery.queuesSyncedEnd = start.queuesFrom;

  // A projection cannot take back records that were cut.
  const isAhead = projections.some(({ lastRecordOffset }) => lastRecordOffset >= log.endOffset);
  const clearsProjections = rebuildsAll || isAhead;
  const projectFrom = clearsProjections ? log.keptFrom : lock && continuesProjections ? Infinity : start.projectFrom;
  // A checkpoint that knows a longer log, as in a copy of a running store, may not describe the queue files either.
  const isLogBehind = !recovery.isTakeover && log.endOffset < start.queuesFrom;
  const whyStale = start.whyRebuild() ?? (isLogBehind ? LOG_IS_BEHIND : undefined);
  const whyRebuild = rebuildsAll ? "a rebuild was asked for, or was cut short" : whyStale;
  if (lock && (whyRebuild !== undefined || projectFrom < Infinity)) await markRebuilding(recovery);
  for (const projection of clearsProjections ? projections : []) await projection.clear();
  if (lock === undefined) projections.forEach((projection) => projection.stopAt(projectFrom));
  else if (clearsProjections || !continuesProjections) await resumeProjections(recovery);

  await walkAgain(recovery, whyRebuild, lock ? projectFrom : Infinity);
  report.rebuiltIndex =
    projectFrom === log.keptFrom && (clearsProjections || !continuesProjections) && log.endOffset > log.keptFrom;
}

async function resumeProjections({ log, isDirty }: Recovery): Promise<void> {
  for (const projection of log.projections) await projection.resume(isDirty);
}

async function walkAgain(recovery: Recovery, whyRebuild: string | undefined, projectFrom: number): Promise<void> {
  const { log, report } = recovery;
  const { keptFrom, endOffset } = log;
  const queuesFrom = whyRebuild === undefined ? Infinity : keptFrom;
  const discarded = whyRebuild === undefined ? [] : await discardQueues(recovery);
  const from = Math.min(queuesFrom, projectFrom);
  if (from < endOffset)
    await replay(recovery, { from, syncedEnd: endOffset, limit: endOffset }, { queuesFrom, projectFrom });
  restoreNextOffsets(log, discarded);
  if (whyRebuild === undefined || endOffset === keptFrom) return;
  recovery.isDirty = report.rebuiltQueues = true;
  // That is a precaution and no fault of the queues. The log's loss is reported already.
  if (whyRebuild === LOG_IS_BEHIND) return;
  recovery.whyRebuilt = whyRebuild;
  report.warnings.push(`The queues were rebuilt from the log, because ${whyRebuild}.`);
}

async function replay(recovery: Recovery, walk: Walk, plan: ReplayPlan): Promise<LogEnd> {
  const { log, catalog, delayLevelsMs, report } = recovery;
  const replayer = new Replay(log, catalog, delayLevelsMs, plan);
  const end = await walkLog(recovery, walk, report, (record, physicalOffset) => replayer.visit(record, physicalOffset));
  report.replayedMessages += replayer.replayedMessages;
  const { length, 0: first } = replayer.misnumbered;
  if (length > 0)
    report.warnings.push(
      `Records left out for a queue offset that cannot be right: ${length}, from log offset ${first}.`,
    );
  return end;
}
