import {
  entryPosition,
  INDEX_ENTRY,
  INDEX_ENTRY_BYTES,
  INDEX_HEADER_BYTES,
  INDEX_SLOT_BYTES,
  type IndexGeometry,
  readInt64,
  slotPosition,
  viewOf,
} from "../../format/index.js";
import { PAGE_BYTES } from "../../mapped/index.js";
import type { OpenFile } from "../../os/index.js";

const CHUNK_ENTRIES = 32_768;

export interface IndexHit {
  physicalOffset: number;
  secondsAfterFirst: number;
}

/** The entries below `nextEntry` that have this hash, newest first. Ends whatever bytes the file holds. */
export function* hitsInFile(
  file: OpenFile,
  geometry: IndexGeometry,
  nextEntry: number,
  keyHash: number,
): Generator<IndexHit> {
  const bytes = Buffer.alloc(INDEX_ENTRY_BYTES);
  const view = viewOf(bytes);
  file.read(bytes.subarray(0, INDEX_SLOT_BYTES), slotPosition(geometry, keyHash));
  let entry = view.getInt32(0);
  // A read-only store can find a slot that leads beyond the entries that it may trust.
  if (entry >= nextEntry) {
    entry = 0;
    forEachNewestFirst(file, geometry, nextEntry, (candidate, hash) => {
      if (hash === keyHash) entry = candidate;
      return entry === 0;
    });
  }
  while (entry > 0) {
    file.read(bytes, entryPosition(geometry, entry));
    const previousEntry = view.getInt32(INDEX_ENTRY.previousEntry);
    if (view.getInt32(INDEX_ENTRY.keyHash) === keyHash) {
      const physicalOffset = readInt64(view, INDEX_ENTRY.physicalOffset);
      yield { physicalOffset, secondsAfterFirst: view.getInt32(INDEX_ENTRY.secondsAfterFirst) };
    }
    entry = previousEntry < entry ? previousEntry : 0;
  }
}

/**
 * Points each slot that leads to an entry from `nextEntry` on at its newest entry below that. Other slots are never
 * changed, so this can be cut short and repeated.
 */
export function relinkSlots(file: OpenFile, geometry: IndexGeometry, nextEntry: number): void {
  const slots = Buffer.alloc(geometry.slots * INDEX_SLOT_BYTES);
  const view = viewOf(slots);
  file.read(slots, INDEX_HEADER_BYTES);
  const stalePages = new Set<number>();
  let staleSlots = 0;
  for (let at = 0; at < slots.length; at += INDEX_SLOT_BYTES) {
    if (view.getInt32(at) < nextEntry) continue;
    stalePages.add(at - (at % PAGE_BYTES));
    staleSlots += 1;
  }
  if (staleSlots === 0) return;

  forEachNewestFirst(file, geometry, nextEntry, (entry, keyHash) => {
    const at = slotPosition(geometry, keyHash) - INDEX_HEADER_BYTES;
    if (keyHash < 0 || view.getInt32(at) < nextEntry) return true;
    view.setInt32(at, entry);
    return --staleSlots > 0;
  });
  for (const pageAt of stalePages) {
    const page = slots.subarray(pageAt, pageAt + PAGE_BYTES);
    for (let at = pageAt; at < pageAt + page.length; at += INDEX_SLOT_BYTES) {
      if (view.getInt32(at) >= nextEntry) view.setInt32(at, 0);
    }
    file.write(page, INDEX_HEADER_BYTES + pageAt);
  }
}

/** Stops when `visit` gives false. */
function forEachNewestFirst(
  file: OpenFile,
  geometry: IndexGeometry,
  nextEntry: number,
  visit: (entry: number, keyHash: number) => boolean,
): void {
  const chunk = Buffer.alloc(Math.min(CHUNK_ENTRIES, nextEntry) * INDEX_ENTRY_BYTES);
  const view = viewOf(chunk);
  for (let end = nextEntry; end > 1; end -= CHUNK_ENTRIES) {
    const first = Math.max(1, end - CHUNK_ENTRIES);
    file.read(chunk.subarray(0, (end - first) * INDEX_ENTRY_BYTES), entryPosition(geometry, first));
    for (let entry = end - 1; entry >= first; entry--) {
      if (!visit(entry, view.getInt32((entry - first) * INDEX_ENTRY_BYTES + INDEX_ENTRY.keyHash))) return;
    }
  }
}
