// Everything that must tell whether a record still counts asks here.

import type { Catalog, Fences, KeySearch } from "../catalog/index.js";
import type { RecordCursor } from "../format/index.js";
import { keysOf } from "./identity.js";
import { type Names, originOf, ownersOf } from "./origin.js";

/** The queue id under which the journal has an erased record that is in no queue. */
export const NO_QUEUE = -1;

/** False once the record is erased, is taken by its key, or lies below a fence that covers it. */
export function isAlive(record: RecordCursor, catalog: Names): boolean {
  if (record.isErased || isTakenByKey(record, catalog)) return false;
  return fencedBy(record, catalog, (topic, kind) => catalog.ledger.of(topic)[kind]) === undefined;
}

/** True if a deletion, a purge or an erasure by key has taken the record, and so bars new copies of it. Expiry does not. */
export function isRemoved(record: RecordCursor, catalog: Names): boolean {
  const fenceOf = (topic: string, kind: keyof Fences): number =>
    catalog.ledger.of(topic)[kind === "records" ? "copies" : kind];
  return isTakenByKey(record, catalog) || fencedBy(record, catalog, fenceOf) !== undefined;
}

/** True while a change that would take the record is neither committed nor refused. */
export function isBeingRemoved(
  record: RecordCursor,
  catalog: Names & Pick<Catalog, "comingFence" | "keySearches">,
): boolean {
  if (searchesFor(record, catalog).length > 0) return true;
  return fencedBy(record, catalog, (topic, kind) => catalog.comingFence(topic, kind)) !== undefined;
}

/** The topic in its grace time that hides the record from readers, if there is one. Such a record is still alive. */
export function hiddenBy(record: RecordCursor, names: Names): string | undefined {
  const { hidden } = names.ledger;
  return hidden.size === 0 ? undefined : ownersOf(record, names).find((topic) => hidden.has(topic));
}

export function isTakenByKey(record: RecordCursor, { ledger: { keyErasures } }: Pick<Names, "ledger">): boolean {
  if (keyErasures.all.length === 0) return false;
  return (
    keyErasures.in(record.topic, record.belongsInQueue ? record.queueId : NO_QUEUE)?.has(record.physicalOffset) === true
  );
}

/** The erasures by key that are under way and would take the record. A copy is matched by its own keys. */
export function searchesFor(record: RecordCursor, catalog: Names & Pick<Catalog, "keySearches">): KeySearch[] {
  const { keySearches } = catalog;
  if (keySearches.isEmpty) return [];
  const searches = keySearches.matching(ownersOf(record, catalog), () => keysOf(record));
  return searches.filter(({ cutOff }) => record.physicalOffset < cutOff);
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
