import type { Random } from "./random.js";

export const SECTOR_BYTES = 512;
export const BLOCK_BYTES = 4096;
export const SECTORS_PER_BLOCK = BLOCK_BYTES / SECTOR_BYTES;
export const ZERO_SECTOR: Buffer = Buffer.alloc(SECTOR_BYTES);

/** How often a power cut finds a sector that was written out while the process was in the middle of changing it. */
const HALF_WRITTEN_CHANCE = 0.1;

interface SectorVersion {
  stamp: number;
  bytes: Buffer;
  throughMapping: boolean;
}

/**
 * A file's bytes, size and blocks: as the page cache has them, as the disk is sure to have them, and each version in
 * between. A sector's buffer is never changed once it is here, so copies of a file share them.
 */
export class FileContent {
  sizeBytes = 0;
  /** The sectors that are not all zero, by number. */
  cached = new Map<number, Buffer>();
  blocks = new Set<number>();

  /** Rises with each change. A sync covers the changes up to the stamp at which it was called. */
  stamp = 0;
  #durable = new Map<number, Buffer>();
  #durableSizeBytes = 0;
  #unsyncedSectors = new Map<number, SectorVersion[]>();
  #unsyncedSizes: { stamp: number; sizeBytes: number }[] = [];
  /** The stamp at which each block was allocated or freed. */
  #unsyncedBlocks = new Map<number, number>();
  /** Linux marks a page clean when writing it fails, so no later sync writes it unless it changes again. */
  #abandonedBlocks = new Set<number>();

  putSector(sector: number, bytes: Buffer, throughMapping: boolean): void {
    setSector(this.cached, sector, bytes);
    const version = { stamp: ++this.stamp, bytes, throughMapping };
    const versions = this.#unsyncedSectors.get(sector);
    if (versions === undefined) this.#unsyncedSectors.set(sector, [version]);
    else versions.push(version);
    this.#abandonedBlocks.delete(blockOf(sector));
  }

  markDirty(block: number): void {
    this.#abandonedBlocks.delete(block);
  }

  /** In the page cache or on the disk. */
  mayHoldData(sector: number): boolean {
    return this.cached.has(sector) || this.#unsyncedSectors.has(sector);
  }

  setSize(sizeBytes: number): void {
    this.sizeBytes = sizeBytes;
    this.#unsyncedSizes.push({ stamp: ++this.stamp, sizeBytes });
  }

  setAllocated(block: number, allocated: boolean): void {
    if (allocated) this.blocks.add(block);
    else this.blocks.delete(block);
    this.#abandonedBlocks.delete(block);
    this.#unsyncedBlocks.set(block, ++this.stamp);
  }

  finishSync(start: number, end: number, stamp: number, failed: boolean): void {
    for (const [sector, versions] of this.#unsyncedSectors) {
      if (!overlaps(sector, SECTOR_BYTES, start, end) || this.#abandonedBlocks.has(blockOf(sector))) continue;
      const covered = versions.findLastIndex((version) => version.stamp <= stamp);
      if (covered < 0) continue;
      if (failed) {
        // A hole is no page to be written, so a later sync still saves it.
        if (this.blocks.has(blockOf(sector))) this.#abandonedBlocks.add(blockOf(sector));
        continue;
      }
      setSector(this.#durable, sector, versions[covered]!.bytes);
      versions.splice(0, covered + 1);
      if (versions.length === 0) this.#unsyncedSectors.delete(sector);
    }
    if (failed) return;
    while (this.#unsyncedSizes[0] !== undefined && this.#unsyncedSizes[0].stamp <= stamp) {
      this.#durableSizeBytes = this.#unsyncedSizes.shift()!.sizeBytes;
    }
    for (const [block, changedAt] of this.#unsyncedBlocks) {
      if (changedAt <= stamp && overlaps(block, BLOCK_BYTES, start, end)) this.#unsyncedBlocks.delete(block);
    }
  }

  /** The same, with all that is unsynced still unsynced. */
  copy(): FileContent {
    const copy = new FileContent();
    copy.sizeBytes = this.sizeBytes;
    copy.cached = new Map(this.cached);
    copy.blocks = new Set(this.blocks);
    copy.stamp = this.stamp;
    copy.#durable = new Map(this.#durable);
    copy.#durableSizeBytes = this.#durableSizeBytes;
    for (const [sector, versions] of this.#unsyncedSectors) copy.#unsyncedSectors.set(sector, [...versions]);
    copy.#unsyncedSizes = [...this.#unsyncedSizes];
    copy.#unsyncedBlocks = new Map(this.#unsyncedBlocks);
    copy.#abandonedBlocks = new Set(this.#abandonedBlocks);
    return copy;
  }

  /** What was synced, and each other change with the chance `keep`. */
  afterPowerLoss(random: Random, keep: number): FileContent {
    const sizeBytes = this.#survivingSize(random, keep);
    const sectors = new Map(this.#durable);
    for (const [sector, versions] of this.#unsyncedSectors) {
      if (!random.chance(keep)) continue;
      setSector(sectors, sector, survivingVersion(sectors.get(sector) ?? ZERO_SECTOR, versions, random));
    }

    const image = new FileContent();
    for (const block of this.blocks) if (!this.#unsyncedBlocks.has(block)) image.blocks.add(block);
    for (const block of this.#unsyncedBlocks.keys()) {
      if (random.chance(keep) === this.blocks.has(block)) image.blocks.add(block);
    }
    for (const block of image.blocks) if (block * BLOCK_BYTES >= sizeBytes) image.blocks.delete(block);
    for (const [sector, bytes] of sectors) {
      const insideBytes = sizeBytes - sector * SECTOR_BYTES;
      if (insideBytes <= 0) continue;
      image.cached.set(sector, this.#unsyncedSizes.length > 0 ? splice(bytes, ZERO_SECTOR, insideBytes) : bytes);
      image.blocks.add(blockOf(sector));
    }
    image.#durable = new Map(image.cached);
    image.sizeBytes = image.#durableSizeBytes = sizeBytes;
    return image;
  }

  #survivingSize(random: Random, keep: number): number {
    if (this.#unsyncedSizes.length === 0 || !random.chance(keep)) return this.#durableSizeBytes;
    if (random.chance(0.7)) return this.sizeBytes;
    const { sizeBytes } = random.pick(this.#unsyncedSizes);
    // A file that grows by writing gets its size as the data goes out, so it can end in the middle of a write.
    const partBytes = random.below(Math.ceil(sizeBytes / SECTOR_BYTES)) * SECTOR_BYTES;
    const written = this.#unsyncedSectors.get(partBytes / SECTOR_BYTES)?.some((version) => !version.throughMapping);
    return written && partBytes > this.#durableSizeBytes ? partBytes : sizeBytes;
  }
}

function survivingVersion(durable: Buffer, versions: readonly SectorVersion[], random: Random): Buffer {
  const chosen = random.chance(0.6) ? versions.length - 1 : random.below(versions.length);
  const { bytes, throughMapping } = versions[chosen]!;
  if (!throughMapping || !random.chance(HALF_WRITTEN_CHANCE)) return bytes;
  return splice(bytes, versions[chosen - 1]?.bytes ?? durable, random.below(SECTOR_BYTES));
}

/** `head` up to `at`, and `tail` from there. */
function splice(head: Buffer, tail: Buffer, at: number): Buffer {
  if (at >= SECTOR_BYTES) return head;
  const bytes = Buffer.from(tail);
  head.copy(bytes, 0, 0, at);
  return bytes;
}

function setSector(sectors: Map<number, Buffer>, sector: number, bytes: Buffer): void {
  if (bytes === ZERO_SECTOR) sectors.delete(sector);
  else sectors.set(sector, bytes);
}

function blockOf(sector: number): number {
  return Math.floor(sector / SECTORS_PER_BLOCK);
}

function overlaps(index: number, unitBytes: number, start: number, end: number): boolean {
  return index * unitBytes < end && (index + 1) * unitBytes > start;
}
