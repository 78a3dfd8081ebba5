// A dead record whose queue lives on keeps its place in that queue, erased or packed.

import type { Fences } from "../../catalog/index.js";
import {
  encodeProperty,
  type ErasedRecord,
  findProperty,
  PROPERTY,
  type RecordCursor,
  TIMER_TOPIC,
} from "../../format/index.js";
import type { CommitLog } from "../../log/index.js";
import { PARKING_TOPICS } from "./erased-for.js";

/** Java delivers a parked record even if it is erased, and stalls on one that names no queue. Nobody reads this one. */
export const TO_NOWHERE = encodeProperty(PROPERTY.realTopic, "TBW102") + encodeProperty(PROPERTY.realQueueId, 0);

/** True if an entry that Java can read, or that a rebuild makes, will still point at the dead record. */
export function keepsEntry(
  { topic, queueId, physicalOffset, belongsInQueue }: RecordCursor,
  log: Pick<CommitLog, "findQueue">,
  fences: Pick<Fences, "reset" | "records">,
): boolean {
  if (!belongsInQueue || physicalOffset < fences.reset) return false;
  if (physicalOffset >= fences.records) return true;
  // A purged queue's entries have become fillers, but for its last one: Java cannot work with a filler there.
  return log.findQueue(topic, queueId)?.lastRecordOffset === physicalOffset;
}

export function placeholderOf(record: RecordCursor): ErasedRecord {
  const { physicalOffset, sizeBytes, storeTimestamp, topic, queueId, queueOffset } = record;
  const placeholder = { topic, queueId, queueOffset, properties: propertiesForJava(record) };
  return { physicalOffset, sizeBytes, storeTimestamp, placeholder };
}

/** What Java must find in an erased record to get past it. */
function propertiesForJava(record: RecordCursor): string {
  if (!PARKING_TOPICS.has(record.topic)) return "";
  const dueTime = record.hasTopic(TIMER_TOPIC) ? findProperty(record.properties, PROPERTY.timerDueTime) : undefined;
  const properties = (/^\d+$/.test(dueTime ?? "") ? encodeProperty(PROPERTY.timerDueTime, dueTime!) : "") + TO_NOWHERE;
  // A sealed record must keep room for its seal.
  return properties.length <= record.properties.length + record.bodyBytes ? properties : "";
}
