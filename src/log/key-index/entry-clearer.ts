import {
  CLEARED_KEY_HASH,
  entryPosition,
  INDEX_ENTRY,
  INDEX_ENTRY_BYTES,
  INDEX_SLOT_BYTES,
  type IndexGeometry,
  type IndexHeader,
  readInt64,
  slotPosition,
  viewOf,
} from "../../format/index.js";
import { type OpenFile, Pacer } from "../../os/index.js";
import type { Environment } from "../environment.js";
import { FilePatch } from "../file-patch.js";
import type { GoneRecords } from "../projection.js";

const CHUNK_ENTRIES = 2048;
const CHUNK_SLOTS = 32_768;
const ENTRIES_PER_CLOCK_READ = 64;

/** Gives the new value of the 4 bytes at this place in a chunk, or undefined to leave them. */
type Edit = (view: DataView, at: number, entry: number) => number | undefined;

/**
 * Clears the entries of gone records in one index file, while appends go on. To blank the hash is not enough: the chain
 * that an entry is in tells its slot, which is most of the hash. So it is taken out of its chain first.
 *
 * Invariant: every write changes one aligned word of an entry or slot, and any share of one step's writes leaves the
 * chains of the other entries whole. A sync lies between the steps.
 */
export class EntryClearer {
  private readonly pacer: Pacer;
  /** From the entry `first` on: 0 for one that stays, and else 1 more than the entry that takes its place in its chain. */
  private standIns = new Int32Array(0);
  private first = 1;
  /** The entries that are cleared lie between these. */
  private readonly span = { from: Infinity, to: 0 };

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly file: OpenFile,
    private readonly geometry: IndexGeometry,
    /** The file's own, which appends go on changing. */
    private readonly header: Readonly<IndexHeader>,
  ) {
    this.pacer = new Pacer(env.clock);
  }

  async clear(gone: GoneRecords): Promise<void> {
    const { span, header } = this;
    const end = await this.unlinkAmong(gone);
    // Also if there is nothing to do: a process that was killed may have done it all, and not synced it.
    if (span.to === 0) return this.sync();
    // The slots come before the newest entries, since until then an append can link to an entry that goes.
    await this.unlinkFromSlots();
    await this.editEntries(end, header.nextEntry, INDEX_ENTRY.previousEntry, (view, at) =>
      this.standInFor(view.getInt32(at + INDEX_ENTRY.previousEntry)),
    );
    await this.sync();
    // Recovery may point a slot at any entry that has a hash, so the link must outlast the hash.
    for (const [field, value] of [
      [INDEX_ENTRY.keyHash, CLEARED_KEY_HASH],
      [INDEX_ENTRY.previousEntry, 0],
    ] as const) {
      await this.editEntries(span.from, span.to, field, (_view, _at, entry) =>
        this.standInFor(entry) === undefined ? undefined : value,
      );
      await this.sync();
    }
  }

  /** Finds the entries that go, and has those in the range lead past them. Returns the range's end. */
  private async unlinkAmong(gone: GoneRecords): Promise<number> {
    const { span } = this;
    const [first, end] = [this.firstEntryFrom(gone.fromOffset), this.firstEntryFrom(gone.toOffset)];
    this.first = first;
    this.standIns = new Int32Array(Math.max(0, end - first));
    await this.editEntries(first, end, INDEX_ENTRY.previousEntry, (view, at, entry) => {
      const previous = view.getInt32(at + INDEX_ENTRY.previousEntry);
      const standIn = this.standInFor(previous);
      const isCleared = previous === 0 && view.getInt32(at + INDEX_ENTRY.keyHash) === CLEARED_KEY_HASH;
      if (!isCleared && gone.isGone(readInt64(view, at + INDEX_ENTRY.physicalOffset))) {
        this.standIns[entry - first] = 1 + Math.max(0, standIn ?? previous);
        span.from = Math.min(span.from, entry);
        span.to = entry + 1;
      }
      return standIn;
    });
    return end;
  }

  private async unlinkFromSlots(): Promise<void> {
    const { slots } = this.geometry;
    const buffer = Buffer.alloc(Math.min(CHUNK_SLOTS, slots) * INDEX_SLOT_BYTES);
    for (let slot = 0; slot < slots; slot += CHUNK_SLOTS) {
      const chunk = buffer.subarray(0, Math.min(CHUNK_SLOTS, slots - slot) * INDEX_SLOT_BYTES);
      const patch = new FilePatch(this.file, chunk, slotPosition(this.geometry, slot));
      for (let at = 0; at < chunk.length; at += INDEX_SLOT_BYTES)
        patch.set(at, this.standInFor(patch.view.getInt32(at)));
      patch.write();
      if (this.pacer.isDue) await this.giveWay();
    }
  }

  private async editEntries(from: number, to: number, field: number, edit: Edit): Promise<void> {
    const buffer = Buffer.alloc(CHUNK_ENTRIES * INDEX_ENTRY_BYTES);
    for (let entry = from; entry < to;) {
      const chunk = buffer.subarray(0, Math.min(CHUNK_ENTRIES, to - entry) * INDEX_ENTRY_BYTES);
      const patch = new FilePatch(this.file, chunk, entryPosition(this.geometry, entry));
      for (let at = 0; at < chunk.length; at += INDEX_ENTRY_BYTES) {
        patch.set(at + field, edit(patch.view, at, entry++));
        if (entry % ENTRIES_PER_CLOCK_READ === 0 && this.pacer.isDue) break;
      }
      patch.write();
      if (this.pacer.isDue) await this.giveWay();
    }
  }

  /** Undefined unless this entry goes. */
  private standInFor(entry: number): number | undefined {
    if (entry < this.span.from || entry >= this.span.to) return undefined;
    const standIn = this.standIns[entry - this.first]!;
    return standIn === 0 ? undefined : standIn - 1;
  }

  /** Entries are in the log's order, and a cleared one keeps its offset. */
  private firstEntryFrom(physicalOffset: number): number {
    const bytes = Buffer.alloc(INDEX_ENTRY_BYTES);
    let [low, high] = [1, this.header.nextEntry];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      this.file.read(bytes, entryPosition(this.geometry, middle));
      if (readInt64(viewOf(bytes), INDEX_ENTRY.physicalOffset) < physicalOffset) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private async giveWay(): Promise<void> {
    await this.pacer.giveWay();
    this.env.health.checkWritable();
  }

  private async sync(): Promise<void> {
    try {
      await this.file.sync();
    } catch (error) {
      // The pages that failed may also hold live entries, which a later sync would now pass over.
      throw this.env.health.fail(error);
    }
  }
}
