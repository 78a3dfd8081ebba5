import {
  CLEARED_KEY_HASH,
  entryPosition,
  INDEX_ENTRY,
  INDEX_ENTRY_BYTES,
  INDEX_HEADER_BYTES,
  INDEX_SLOT_BYTES,
  indexKeyHash,
  indexKeysOf,
  readInt64,
  type RecordCursor,
  slotPosition,
  viewOf,
} from "../format/index.js";
import type { IndexFile, KeyIndex } from "../log/index.js";
import { type Disk, withFile } from "../os/index.js";
import type { FaultList } from "./fault-list.js";

const CHUNK_ENTRIES = 4096;

interface Entry {
  path: string;
  position: number;
  keyHash: number;
  physicalOffset: number;
  /** Set once its record turns out to be alive. */
  isNeeded: boolean;
}

/** Index entries are in the log's order, so one walk beside the log's checks them all. Entries to spare are no fault. */
export class IndexCheck {
  private readonly entries = this.readAll();
  private next: Entry | undefined;
  private last: Entry | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly index: KeyIndex,
    private readonly faults: FaultList,
    /** A store that is running, or was killed, has slots that lead to entries beyond the checkpoint's count. */
    private readonly isStopped: boolean,
  ) {
    this.advance();
  }

  check(record: RecordCursor): void {
    const { physicalOffset, properties, topic } = record;
    if (physicalOffset >= this.index.unindexedFrom || properties === "") return;
    const missing = new Set(indexKeysOf(properties).map((key) => indexKeyHash(topic, key)));
    for (; this.next && this.next.physicalOffset <= physicalOffset; this.advance()) {
      this.last = this.next;
      this.next.isNeeded = this.next.physicalOffset === physicalOffset;
      if (this.next.isNeeded) missing.delete(this.next.keyHash);
    }
    if (missing.size === 0) return;
    const { path = this.index.directory, position = 0 } = this.next ?? this.last ?? {};
    this.faults.addOncePerFile(
      "index",
      path,
      position,
      `A key of the record at log offset ${physicalOffset} is not indexed.`,
    );
  }

  finish(): void {
    while (this.next !== undefined) this.advance();
  }

  private advance(): void {
    this.next = this.entries.next().value;
  }

  private *readAll(): Generator<Entry, undefined> {
    for (const file of this.index.files) yield* this.readFile(file);
  }

  /**
   * Also checks that each entry and slot leads where putting the same keys again would make it lead. It may lead past
   * the entries of dead records, which an erasure takes out of their chains before it clears them.
   */
  private *readFile({ path, header }: IndexFile): Generator<Entry> {
    const { geometry } = this.index;
    const newestInSlot = new Int32Array(geometry.slots);
    const neededInSlot = new Int32Array(geometry.slots);
    const isLink = (entry: number, slot: number): boolean =>
      entry >= neededInSlot[slot]! && entry <= newestInSlot[slot]!;
    for (let first = 1; first < header.nextEntry; first += CHUNK_ENTRIES) {
      const count = Math.min(CHUNK_ENTRIES, header.nextEntry - first);
      const view = this.read(path, entryPosition(geometry, first), count * INDEX_ENTRY_BYTES);
      for (let entry = first, at = 0; entry < first + count; entry++, at += INDEX_ENTRY_BYTES) {
        const keyHash = view.getInt32(at + INDEX_ENTRY.keyHash);
        if (keyHash === CLEARED_KEY_HASH) continue;
        const position = entryPosition(geometry, entry);
        const slot = keyHash % geometry.slots;
        if (!isLink(view.getInt32(at + INDEX_ENTRY.previousEntry), slot)) {
          const problem = `Entry ${entry} does not lead to the one before it in its slot.`;
          this.faults.addOncePerFile("index", path, position, problem);
        }
        newestInSlot[slot] = entry;
        const physicalOffset = readInt64(view, at + INDEX_ENTRY.physicalOffset);
        const found: Entry = { path, position, keyHash, physicalOffset, isNeeded: false };
        yield found;
        if (found.isNeeded) neededInSlot[slot] = entry;
      }
    }
    const slots = this.read(path, INDEX_HEADER_BYTES, geometry.slots * INDEX_SLOT_BYTES);
    const wrongSlot = newestInSlot.findIndex((_, slot) => {
      const found = slots.getInt32(slot * INDEX_SLOT_BYTES);
      return !isLink(found, slot) && (this.isStopped || found < header.nextEntry);
    });
    if (wrongSlot < 0) return;
    const position = slotPosition(geometry, wrongSlot);
    this.faults.addOncePerFile("index", path, position, `Slot ${wrongSlot} does not lead to its newest entry.`);
  }

  private read(path: string, position: number, lengthBytes: number): DataView {
    const bytes = Buffer.alloc(lengthBytes);
    withFile(this.disk, path, "read", (file) => file.read(bytes, position));
    return viewOf(bytes);
  }
}
