import type { Fences } from "../../catalog/index.js";
import { HALF_TOPIC, type RecordCursor, SCHEDULE_TOPIC, TIMER_TOPIC } from "../../format/index.js";
import type { CommitLog } from "../../log/index.js";
import { fencedBy, isTakenByKey, type Names, originOf } from "../../messages/index.js";

/** In these, a record is of no more use once it has been delivered. */
export const PARKING_TOPICS = new Set([SCHEDULE_TOPIC, TIMER_TOPIC, HALF_TOPIC]);

/** Which of these topics' erasure takes the record, if any. */
export function erasedFor(
  record: RecordCursor,
  targets: ReadonlyMap<string, Fences>,
  names: Names,
  log: Pick<CommitLog, "isPinned">,
): string | undefined {
  const isTaken = isTakenByKey(record, names);
  const fenced = fencedBy(record, names, (topic, kind) =>
    isTaken && targets.has(topic) ? Infinity : (targets.get(topic)?.[kind] ?? 0),
  );
  if (fenced !== undefined || !PARKING_TOPICS.has(record.topic)) return fenced;
  // A message that has expired may have been parked first. That record has the same bytes.
  const { parkedFor = "" } = originOf(record, names);
  const isAmongExpired = record.physicalOffset < (targets.get(parkedFor)?.records ?? 0);
  return isAmongExpired && !log.isPinned(record) ? parkedFor : undefined;
}
