import type { Clock, FileStatus } from "../os/index.js";
import { BLOCK_BYTES, type FileContent, SECTOR_BYTES, SECTORS_PER_BLOCK, ZERO_SECTOR } from "./file-content.js";

/** What the files of one disk share. */
export interface Volume {
  readonly clock: Pick<Clock, "nowMs">;
  capacityBytes: number;
  usedBytes: number;
  /** What a real process would not have survived. */
  readonly violations: string[];
  readonly mapped: Inode[];
  /** The most recently unmapped memory, filled with a pattern that any late write disturbs. */
  readonly unmapped: { path: string; poisoned: Buffer }[];
}

export const POISON: Buffer = Buffer.alloc(16 * BLOCK_BYTES, 0xdd);
const WATCHED_UNMAPPINGS = 64;
/** In a longer range, stray writes are looked for only next to reserved blocks, or a 1 GiB file would be read whole. */
const FULLY_CHECKED_BLOCKS = 64;

/**
 * One file. A mapping is a plain buffer, so writes to it cannot be seen as they happen: `noticeMappedWrites` finds
 * them by comparison, before anything depends on them. A large buffer takes memory only where it is touched.
 */
export class Inode {
  static #count = 0;
  readonly fileId = `simulated:${++Inode.#count}`;
  readonly isDirectory = false;
  linked = true;
  locked = false;
  openCount = 0;
  #mapping: { memory: Buffer; path: string; count: number; writable: boolean } | undefined;

  constructor(
    readonly volume: Volume,
    readonly content: FileContent,
    public modifiedMs: number,
  ) {}

  status(): FileStatus {
    const { sizeBytes, blocks } = this.content;
    const { modifiedMs, fileId } = this;
    const allocatedBytes = blocks.size * BLOCK_BYTES;
    return { isDirectory: false, sizeBytes, allocatedBytes, modifiedMs, links: Number(this.linked), fileId };
  }

  read(target: Uint8Array, position: number): number {
    const end = Math.min(position + target.length, this.content.sizeBytes);
    if (end <= position) return 0;
    this.noticeMappedWrites(position, end);
    target.fill(0, 0, end - position);
    forEachSector(position, end, (sector, from, to) => {
      this.content.cached.get(sector)?.copy(target, sector * SECTOR_BYTES + from - position, from, to);
    });
    return end - position;
  }

  /** False if the disk filled up. What fitted is then written. */
  write(source: Uint8Array, position: number): boolean {
    const end = this.allocate(position, position + source.length);
    if (end > position) {
      this.noticeMappedWrites(position, end);
      forEachSector(position, end, (sector, from, to) => {
        const at = sector * SECTOR_BYTES + from - position;
        this.#change(sector, (bytes) => bytes.set(source.subarray(at, at + to - from), from));
      });
      if (end > this.content.sizeBytes) this.content.setSize(end);
    }
    return end === position + source.length;
  }

  /** Gives blocks to as much of the range as there is room for, and returns where that part ends. */
  allocate(start: number, end: number): number {
    for (let block = Math.floor(start / BLOCK_BYTES); start < end && block * BLOCK_BYTES < end; block++) {
      if (this.content.blocks.has(block)) continue;
      if (this.volume.usedBytes + BLOCK_BYTES > this.volume.capacityBytes) return Math.max(start, block * BLOCK_BYTES);
      this.noticeMappedWrites(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES);
      this.volume.usedBytes += BLOCK_BYTES;
      this.content.setAllocated(block, true);
    }
    return end;
  }

  resize(sizeBytes: number): void {
    if (sizeBytes < this.content.sizeBytes) this.punch(sizeBytes, Infinity);
    if (sizeBytes !== this.content.sizeBytes) this.content.setSize(sizeBytes);
    this.modifiedMs = this.volume.clock.nowMs();
  }

  punch(start: number, end: number): void {
    this.noticeMappedWrites(start, end);
    for (const block of [...this.content.blocks]) {
      const [blockStart, blockEnd] = [block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES];
      forEachSector(Math.max(start, blockStart), Math.min(end, blockEnd), (sector, from, to) => {
        if (this.content.mayHoldData(sector)) this.#change(sector, (bytes) => bytes.fill(0, from, to));
      });
      if (blockStart < start || blockEnd > end) continue;
      this.content.setAllocated(block, false);
      this.volume.usedBytes -= BLOCK_BYTES;
    }
    this.modifiedMs = this.volume.clock.nowMs();
  }

  /** All mappings of a file share one memory, as they share the page cache. */
  map(path: string, sizeBytes: number, writable: boolean): Buffer {
    if (this.#mapping === undefined) {
      const blocks = Math.ceil(Math.max(sizeBytes, this.content.sizeBytes) / BLOCK_BYTES);
      const memory = Buffer.alloc(blocks * BLOCK_BYTES);
      for (const [sector, bytes] of this.content.cached) memory.set(bytes, sector * SECTOR_BYTES);
      this.#mapping = { memory, path, count: 0, writable };
      this.volume.mapped.push(this);
    }
    if (sizeBytes > this.#mapping.memory.length)
      throw new Error(`The simulated disk cannot grow a mapping of ${path}.`);
    this.#mapping.count++;
    this.#mapping.writable ||= writable;
    return this.#mapping.memory;
  }

  unmap(): void {
    const mapping = this.#mapping;
    if (mapping === undefined || --mapping.count > 0) return;
    this.stopMapping();
    const poisoned = mapping.memory.subarray(0, POISON.length);
    POISON.copy(poisoned);
    if (this.volume.unmapped.push({ path: mapping.path, poisoned }) > WATCHED_UNMAPPINGS) this.volume.unmapped.shift();
    this.freeIfUnused();
  }

  /** From now on, writes to the mapped memory do not reach the file. */
  stopMapping(): void {
    this.noticeMappedWrites(0, Infinity);
    this.#mapping = undefined;
    this.volume.mapped.splice(this.volume.mapped.indexOf(this), 1);
  }

  freeIfUnused(): void {
    if (this.linked || this.openCount > 0 || this.#mapping !== undefined) return;
    this.volume.usedBytes -= this.content.blocks.size * BLOCK_BYTES;
  }

  noticeMappedWrites(start: number, end: number): void {
    if (this.#mapping === undefined) return;
    const first = Math.floor(start / BLOCK_BYTES);
    const limit = Math.ceil(Math.min(end, this.#mapping.memory.length) / BLOCK_BYTES);
    if (limit - first <= FULLY_CHECKED_BLOCKS) {
      for (let block = first; block < limit; block++) this.#noticeInBlock(block);
      return;
    }
    this.#noticeInBlock(first);
    for (const block of this.content.blocks) {
      if (block < first || block >= limit) continue;
      this.#noticeInBlock(block);
      if (block + 1 < limit && !this.content.blocks.has(block + 1)) this.#noticeInBlock(block + 1);
    }
  }

  #noticeInBlock(block: number): void {
    const { memory, path, writable } = this.#mapping!;
    const limit = Math.min((block + 1) * SECTORS_PER_BLOCK, this.content.sizeBytes / SECTOR_BYTES);
    for (let sector = block * SECTORS_PER_BLOCK; sector < limit; sector++) {
      const at = sector * SECTOR_BYTES;
      if ((this.content.cached.get(sector) ?? ZERO_SECTOR).compare(memory, at, at + SECTOR_BYTES) === 0) continue;
      if (!writable) this.volume.violations.push(`${path} was written at ${at} through a read-only mapping`);
      if (!this.content.blocks.has(block)) {
        this.volume.violations.push(`${path} was written at ${at} through a mapping, with no block reserved`);
        this.content.setAllocated(block, true);
        this.volume.usedBytes += BLOCK_BYTES;
      }
      this.content.putSector(sector, Buffer.from(memory.subarray(at, at + SECTOR_BYTES)), true);
      this.modifiedMs = this.volume.clock.nowMs();
    }
  }

  #change(sector: number, edit: (bytes: Buffer) => void): void {
    const bytes = Buffer.from(this.content.cached.get(sector) ?? ZERO_SECTOR);
    edit(bytes);
    this.content.putSector(sector, bytes.equals(ZERO_SECTOR) ? ZERO_SECTOR : bytes, false);
    const memory = this.#mapping?.memory;
    if (memory !== undefined && sector * SECTOR_BYTES < memory.length) memory.set(bytes, sector * SECTOR_BYTES);
    this.modifiedMs = this.volume.clock.nowMs();
  }
}

/** `from` and `to` bound the part of each sector that lies in the range. */
function forEachSector(start: number, end: number, visit: (sector: number, from: number, to: number) => void): void {
  for (let sector = Math.floor(start / SECTOR_BYTES); start < end && sector * SECTOR_BYTES < end; sector++) {
    const at = sector * SECTOR_BYTES;
    visit(sector, Math.max(start - at, 0), Math.min(end - at, SECTOR_BYTES));
  }
}
