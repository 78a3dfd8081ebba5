import { javaHash } from "./java-hash.js";

/** A key index file is this header, then the slots, then the entries, all big-endian. */
export const INDEX_HEADER = {
  firstTimestamp: 0,
  lastTimestamp: 8,
  firstPhysicalOffset: 16,
  lastPhysicalOffset: 24,
  usedSlots: 32,
  /** Entry 0 is never used, so this starts at 1. */
  nextEntry: 36,
} as const;
export const INDEX_HEADER_BYTES = 40;

export type IndexHeader = Record<keyof typeof INDEX_HEADER, number>;

/** A slot holds the number of its newest entry, or 0. */
export const INDEX_SLOT_BYTES = 4;

export const INDEX_ENTRY = { keyHash: 0, physicalOffset: 4, secondsAfterFirst: 12, previousEntry: 16 } as const;
export const INDEX_ENTRY_BYTES = 20;
/** The hash of an entry whose record is gone. No key has it, and no slot or entry leads to such an entry. */
export const CLEARED_KEY_HASH = -1;

export interface IndexGeometry {
  slots: number;
  entries: number;
}

export function slotPosition({ slots }: IndexGeometry, keyHash: number): number {
  return INDEX_HEADER_BYTES + (keyHash % slots) * INDEX_SLOT_BYTES;
}

export function entryPosition({ slots }: IndexGeometry, entry: number): number {
  return INDEX_HEADER_BYTES + slots * INDEX_SLOT_BYTES + entry * INDEX_ENTRY_BYTES;
}

export function indexFileBytes(geometry: IndexGeometry): number {
  return entryPosition(geometry, geometry.entries);
}

/** Of `<topic>#<key>`. */
export function indexKeyHash(topic: string, key: string): number {
  return Math.abs(javaHash(key, javaHash("#", javaHash(topic)))) & 0x7fff_ffff;
}
