import type { Fences } from "../catalog/index.js";
import { findProperty, isGroupTopic, isSystemTopic, PROPERTY, type RecordCursor } from "../format/index.js";

/** True for the topics whose records are copies of other topics' messages. */
export function holdsCopies(topic: string): boolean {
  return isSystemTopic(topic) || isGroupTopic(topic);
}

/**
 * True if `isFenced` holds for any topic whose message this record is: its own, the one for which it is parked, or the
 * one of which it is a retry or a dead letter. A parked retry belongs to all three.
 */
export function belongsToFenced(
  record: RecordCursor,
  isFenced: (topic: string, fence: keyof Fences) => boolean,
): boolean {
  const { topic } = record;
  if (isFenced(topic, "records")) return true;
  if (!holdsCopies(topic)) return false;
  const { properties } = record;
  const parkedFor = isSystemTopic(topic) ? findProperty(properties, PROPERTY.realTopic) : undefined;
  if (parkedFor !== undefined && isFenced(parkedFor, "parked")) return true;
  // On a message that is bound for an ordinary topic, the property is only a leftover of an earlier life.
  const boundFor = parkedFor ?? topic;
  if (!isGroupTopic(boundFor)) return false;
  // Java's pop retries have no such property. Their topic's name may end in "+" and the original's.
  const copyOf = findProperty(properties, PROPERTY.retryTopic) ?? boundFor.split("+")[1];
  return copyOf !== undefined && isFenced(copyOf, "copies");
}

export function isDead(record: RecordCursor, ledger: { of(topic: string): Fences }): boolean {
  const { physicalOffset } = record;
  return record.isErased || belongsToFenced(record, (topic, fence) => physicalOffset < ledger.of(topic)[fence]);
}
