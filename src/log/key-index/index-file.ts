import {
  entryPosition,
  INDEX_ENTRY,
  INDEX_HEADER,
  INDEX_HEADER_BYTES,
  indexFileBytes,
  type IndexGeometry,
  type IndexHeader,
  readInt64,
  slotPosition,
  viewOf,
  writeInt64,
} from "../../format/index.js";
import { alignedToFolios, MappedFile, type MappingPool } from "../../mapped/index.js";
import { checkInPlace, type Disk, withFile, withFileAsync, zeroRange } from "../../os/index.js";
import { relinkSlots } from "./index-chains.js";

const WIDE_FIELDS = ["firstTimestamp", "lastTimestamp", "firstPhysicalOffset", "lastPhysicalOffset"] as const;

export function emptyIndexHeader(): IndexHeader {
  return {
    firstTimestamp: 0,
    lastTimestamp: 0,
    firstPhysicalOffset: 0,
    lastPhysicalOffset: 0,
    usedSlots: 0,
    nextEntry: 1,
  };
}

export function readIndexHeader(disk: Disk, path: string): IndexHeader {
  const bytes = Buffer.alloc(INDEX_HEADER_BYTES);
  withFile(disk, path, "read", (file) => file.read(bytes, 0));
  const header = emptyIndexHeader();
  for (const field of WIDE_FIELDS) header[field] = readInt64(viewOf(bytes), INDEX_HEADER[field]);
  header.usedSlots = bytes.readInt32BE(INDEX_HEADER.usedSlots);
  header.nextEntry = Math.max(1, bytes.readInt32BE(INDEX_HEADER.nextEntry));
  return header;
}

/** The writing side of one key index file. It is mapped from its first `reserve` until `unmap`, and never evicted. */
export class IndexFile {
  /** Written to since its last sync. */
  isDirty = false;
  private mapped: { file: MappedFile; view: DataView } | undefined;
  private reservedEnd = 0;

  constructor(
    private readonly pool: MappingPool,
    private readonly geometry: IndexGeometry,
    readonly path: string,
    readonly header: IndexHeader,
  ) {}

  get freeEntries(): number {
    return this.geometry.entries - this.header.nextEntry;
  }

  /** Gives disk blocks to all slots and the next entries. */
  reserve(count: number): void {
    const end = entryPosition(this.geometry, this.header.nextEntry + count);
    if (end <= this.reservedEnd) return;
    const sizeBytes = indexFileBytes(this.geometry);
    const [position, alignedEnd] = alignedToFolios(this.pool.disk, this.reservedEnd, end - this.reservedEnd, sizeBytes);
    const reserve = { position, lengthBytes: alignedEnd - position };
    if (this.mapped) this.mapped.file.reserve(reserve.position, reserve.lengthBytes);
    else {
      const file = new MappedFile(this.pool, { path: this.path, sizeBytes, mode: "create", reserve });
      this.mapped = { file, view: file.region(0, sizeBytes).view };
      this.isDirty = true;
    }
    this.reservedEnd = alignedEnd;
  }

  /** The entry must have been reserved. */
  put(keyHash: number, physicalOffset: number, storeTimestamp: number): void {
    const { header, geometry } = this;
    const { view } = this.mapped!;
    const entry = header.nextEntry++;
    if (entry === 1) {
      header.firstTimestamp = storeTimestamp;
      header.firstPhysicalOffset = physicalOffset;
    }
    header.lastTimestamp = storeTimestamp;
    header.lastPhysicalOffset = physicalOffset;

    const slotAt = slotPosition(geometry, keyHash);
    const previousEntry = view.getInt32(slotAt);
    if (previousEntry === 0) header.usedSlots += 1;
    const seconds = Math.min(Math.max(0, (storeTimestamp - header.firstTimestamp) / 1000), 0x7fff_ffff);
    const at = entryPosition(geometry, entry);
    view.setInt32(at + INDEX_ENTRY.keyHash, keyHash);
    writeInt64(view, at + INDEX_ENTRY.physicalOffset, physicalOffset);
    view.setInt32(at + INDEX_ENTRY.secondsAfterFirst, seconds);
    view.setInt32(at + INDEX_ENTRY.previousEntry, previousEntry);
    view.setInt32(slotAt, entry);
    // Java reads the header after a kill, and a first entry is what tells it that the file is in use.
    if (!this.isDirty || entry === 1) this.writeHeader(view);
    this.isDirty = true;
  }

  /**
   * After a crash, slots may point to entries beyond the header's count, which may never have reached the disk. Those
   * that did must go, since no erasure would find their hashes there.
   */
  async cutToHeader(): Promise<void> {
    const { geometry, header } = this;
    await withFileAsync(this.pool.disk, this.path, "write", async (file) => {
      relinkSlots(file, geometry, header.nextEntry);
      await zeroRange(file, entryPosition(geometry, header.nextEntry), indexFileBytes(geometry));
    });
    this.isDirty = true;
  }

  async sync(): Promise<void> {
    if (!this.isDirty) return;
    if (this.mapped) checkInPlace(this.pool.disk, this.path, this.mapped.file);
    this.isDirty = false;
    await withFileAsync(this.pool.disk, this.path, "write", (file) => {
      const header = Buffer.alloc(INDEX_HEADER_BYTES);
      this.writeHeader(viewOf(header));
      file.write(header, 0);
      return file.sync();
    }).catch((error: unknown) => {
      this.isDirty = true;
      throw error;
    });
  }

  async unmap(): Promise<void> {
    const { mapped } = this;
    this.mapped = undefined;
    this.reservedEnd = 0;
    await mapped?.file.shutdownAndCleanUp(0);
  }

  private writeHeader(view: DataView): void {
    for (const field of WIDE_FIELDS) writeInt64(view, INDEX_HEADER[field], this.header[field]);
    view.setInt32(INDEX_HEADER.usedSlots, this.header.usedSlots);
    view.setInt32(INDEX_HEADER.nextEntry, this.header.nextEntry);
  }
}
