import { clearIntent, type Intent, readIntent, rewriteRecords, saveIntent } from "../log/index.js";
import type { Core } from "../store/core.js";

/** Finishes the batch that an erasure was overwriting, before anything reads the log and finds it torn. */
export async function redoErasure(core: Core, javaHasRun: boolean): Promise<void> {
  const intent = readIntent(core);
  if (intent === undefined || intent.records.length === 0) return;
  if (javaHasRun && isOverwrittenByJava(core, intent)) return clearIntent(core);
  await rewriteRecords(core, intent);
  // Recovery may go on to cut the log, and new records may then take these places.
  await saveIntent(core, { ...intent, records: [], resume: javaHasRun ? undefined : intent.resume });
}

/** Java takes a torn record for the end of the log, and appends from there. */
function isOverwrittenByJava({ log }: Core, { records, writtenAtMs }: Intent): boolean {
  const last = records.at(-1)!;
  const scanner = log.scan(log.files.baseOf(last.physicalOffset));
  while (scanner.nextBelow(last.physicalOffset + last.sizeBytes)) {
    if (scanner.record.storeTimestamp > writtenAtMs) return true;
  }
  return false;
}
