import type { CommitLog } from "./commit-log.js";
import type { Environment } from "./environment.js";

export interface LogRange {
  fromOffset: number;
  toOffset: number;
  /** Narrows it, so that less of the log is read. */
  includes?: (physicalOffset: number) => boolean;
}

/**
 * Has the projections forget each record in a range of the log that is erased, or is no longer there. It goes by what
 * the log holds now, so after a crash it is enough to call it again.
 */
export async function forgetGoneRecords(
  env: Pick<Environment, "clock" | "health">,
  log: Pick<CommitLog, "projections" | "scan" | "minOffset" | "files">,
  { fromOffset, toOffset, includes = () => true }: LogRange,
): Promise<void> {
  const scanner = log.scan(log.minOffset);
  const isGone = (offset: number): boolean =>
    includes(offset) &&
    (offset < log.minOffset ||
      log.files.skipGap(offset) > offset ||
      !scanner.isRecordAt(offset) ||
      scanner.record.isErased);
  for (const projection of log.projections) await projection.forget({ fromOffset, toOffset, isGone }, env);
}
