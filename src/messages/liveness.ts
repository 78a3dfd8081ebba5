// Everything that must tell whether a record still counts asks here.

import type { Catalog, Fences } from "../catalog/index.js";
import type { RecordCursor } from "../format/index.js";
import { type Names, originOf, ownersOf } from "./origin.js";

/** False once the record is erased, or lies below a fence that covers it. */
export function isAlive(record: RecordCursor, catalog: Names): boolean {
  return !record.isErased && fencedBy(record, catalog, (topic, kind) => catalog.ledger.of(topic)[kind]) === undefined;
}

/** True if a deletion or a purge has taken the record, and so bars new copies of it. Expiry does not. */
export function isRemoved(record: RecordCursor, catalog: Names): boolean {
  const fenceOf = (topic: string, kind: keyof Fences): number =>
    catalog.ledger.of(topic)[kind === "records" ? "copies" : kind];
  return fencedBy(record, catalog, fenceOf) !== undefined;
}

/** True while a change that would take the record is neither committed nor refused. */
export function isBeingRemoved(record: RecordCursor, catalog: Names & Pick<Catalog, "comingFence">): boolean {
  return fencedBy(record, catalog, (topic, kind) => catalog.comingFence(topic, kind)) !== undefined;
}

/** The topic in its grace time that hides the record from readers, if there is one. Such a record is still alive. */
export function hiddenBy(record: RecordCursor, names: Names): string | undefined {
  const { hidden } = names.ledger;
  return hidden.size === 0 ? undefined : ownersOf(record, names).find((topic) => hidden.has(topic));
}

/**
 * The topic whose fence the record lies below, if there is one: its own, the one for which it is parked, or the one of
 * which it is a retry or a dead letter. A parked retry belongs to all three.
 */
export function fencedBy(
  record: RecordCursor,
  names: Names,
  fenceOf: (topic: string, kind: keyof Fences) => number,
): string | undefined {
  const { topic, physicalOffset } = record;
  if (physicalOffset < fenceOf(topic, "records")) return topic;
  const { parkedFor, copyOf } = originOf(record, names);
  if (parkedFor !== undefined && physicalOffset < fenceOf(parkedFor, "parked")) return parkedFor;
  return copyOf !== undefined && physicalOffset < fenceOf(copyOf, "copies") ? copyOf : undefined;
}
