// A message can be in the log more than once: parked until it is due, or copied to a retry or dead-letter topic.
// Everything that must tell whose a record is, or whether it still counts, asks here.

import type { Catalog, Fences, Ledger } from "../catalog/index.js";
import { findProperty, isGroupTopic, isSystemTopic, PROPERTY, type RecordCursor } from "../format/index.js";

/** True for the topics whose records are copies of other topics' messages. */
export function holdsCopies(topic: string): boolean {
  return isSystemTopic(topic) || isGroupTopic(topic);
}

/** False once the record is erased, or lies below a fence that covers it. */
export function isAlive(record: RecordCursor, ledger: Pick<Ledger, "of">): boolean {
  return !record.isErased && fencedBy(record, (topic, kind) => ledger.of(topic)[kind]) === undefined;
}

/** True while a deletion or purge that would take the record is neither committed nor refused. */
export function isBeingRemoved(record: RecordCursor, catalog: Pick<Catalog, "comingFence">): boolean {
  return fencedBy(record, (topic, kind) => catalog.comingFence(topic, kind)) !== undefined;
}

/**
 * The topic whose fence the record lies below, if there is one: its own, the one for which it is parked, or the one of
 * which it is a retry or a dead letter. A parked retry belongs to all three.
 */
export function fencedBy(
  record: RecordCursor,
  fenceOf: (topic: string, kind: keyof Fences) => number,
): string | undefined {
  const { topic, physicalOffset } = record;
  if (physicalOffset < fenceOf(topic, "records")) return topic;
  if (!holdsCopies(topic)) return undefined;
  const { properties } = record;
  const parkedFor = isSystemTopic(topic) ? findProperty(properties, PROPERTY.realTopic) : undefined;
  if (parkedFor !== undefined && physicalOffset < fenceOf(parkedFor, "parked")) return parkedFor;
  // On a message that is bound for an ordinary topic, the property is only a leftover of an earlier life.
  const boundFor = parkedFor ?? topic;
  if (!isGroupTopic(boundFor)) return undefined;
  // RocketMQ's pop retries have no such property. Their topic's name may end in "+" and the original's.
  const copyOf = findProperty(properties, PROPERTY.retryTopic) ?? boundFor.split("+")[1];
  return copyOf !== undefined && physicalOffset < fenceOf(copyOf, "copies") ? copyOf : undefined;
}
