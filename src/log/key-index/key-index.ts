import { basename } from "node:path";
import pLimit from "p-limit";
import { indexFileBytes, type IndexGeometry, type IndexHeader, indexKeyHash } from "../../format/index.js";
import type { MappingPool } from "../../mapped/index.js";
import { withFileAsync } from "../../os/index.js";
import type { Environment } from "../environment.js";
import type { GoneRecords, ProjectedRecord, Projection } from "../projection.js";
import { EntryClearer } from "./entry-clearer.js";
import { hitsInFile } from "./index-chains.js";
import { emptyIndexHeader, IndexFile } from "./index-file.js";

export interface IndexFileState {
  name: string;
  header: IndexHeader;
}

/** Its slots are scattered, so a busy index costs a checkpoint about this many pages. */
const BUSY_COST_PAGES = 2500;

/** Finds records by topic and key. It goes by hash, so each hit is a candidate that the record must confirm. */
export class KeyIndex implements Projection<IndexFileState[]> {
  readonly name = "index";
  /** Oldest first. */
  files: IndexFile[] = [];
  /** In a read-only store, the records from here on are not in the index. */
  unindexedFrom = Infinity;
  /** The last files, which have room. There is more than one only when a batch needs them. */
  private open: IndexFile[] = [];
  private reservedEntries = 0;
  /** How many files have had their first entry, and how many of their names are durable. */
  private filesBegun = 0;
  private namesSynced = 0;
  /** Clearing entries and removing files take turns. */
  private readonly removals = pLimit(1);

  constructor(
    private readonly pool: MappingPool,
    readonly directory: string,
    readonly geometry: IndexGeometry,
  ) {}

  /** The names of the files on disk, oldest first. */
  list(): string[] {
    const entries = this.pool.disk.list(this.directory) ?? [];
    return entries.flatMap(({ name, isDirectory }) => (!isDirectory && /^\d{17}$/.test(name) ? [name] : [])).sort();
  }

  hasWholeFile(name: string): boolean {
    return this.pool.disk.stat(`${this.directory}/${name}`)?.sizeBytes === indexFileBytes(this.geometry);
  }

  get lastRecordOffset(): number {
    return this.filesWithEntries.reduce((last, { header }) => Math.max(last, header.lastPhysicalOffset), -1);
  }

  private get filesWithEntries(): IndexFile[] {
    return this.files.filter(({ header }) => header.nextEntry > 1);
  }

  entriesFor({ keys }: ProjectedRecord): number {
    return keys.length;
  }

  reserve(count: number): void {
    if (count <= this.reservedEntries) return;
    let reserved = 0;
    for (let index = 0; reserved < count; index++) {
      const file = this.open[index] ?? this.fileNamed(this.newName(), emptyIndexHeader());
      const entries = Math.min(file.freeEntries, Math.max(count - reserved, 1024));
      if (index === this.open.length) {
        this.files.push(file);
        this.open.push(file);
      }
      file.reserve(entries);
      reserved += entries;
    }
    this.reservedEntries = reserved;
  }

  apply({ topic, keys, storeTimestamp }: ProjectedRecord, physicalOffset: number): void {
    for (const key of keys) {
      const file = this.open[0]!;
      if (file.header.nextEntry === 1) this.filesBegun += 1;
      file.put(indexKeyHash(topic, key), physicalOffset, storeTimestamp);
      if (file.freeEntries === 0) this.open.shift();
    }
    this.reservedEntries -= keys.length;
  }

  /** The physical offsets that may hold the key, from `floorOffset` up and within the times, newest first. */
  *candidates(topic: string, key: string, floorOffset: number, fromMs: number, toMs: number): Generator<number> {
    const keyHash = indexKeyHash(topic, key);
    for (const { path, header } of this.filesWithEntries.reverse()) {
      if (header.lastPhysicalOffset < floorOffset) continue;
      const file = this.pool.disk.open(path, "read");
      try {
        const hits = hitsInFile(file, this.geometry, header.nextEntry, keyHash);
        for (const { physicalOffset, secondsAfterFirst } of hits) {
          if (physicalOffset < floorOffset) break;
          // Second 0 also stands for any earlier time, which a clock that was set back can give.
          const secondMs = header.firstTimestamp + 1000 * secondsAfterFirst;
          if (secondMs + 1000 > fromMs && (secondMs <= toMs || secondsAfterFirst === 0)) yield physicalOffset;
        }
      } finally {
        file.close();
      }
    }
  }

  checkpoint(): { state: IndexFileState[]; synced: Promise<void>; costPages: number } {
    // A file with no entry yet is left out, so that only the last one listed can have been written to since.
    const state = this.filesWithEntries.map(({ path, header }) => ({ name: basename(path), header: { ...header } }));
    const costPages = this.files.at(-1)?.isDirty ? BUSY_COST_PAGES : 0;
    return { state, costPages, synced: this.sync() };
  }

  restore(state: IndexFileState[], keptFrom: number): boolean {
    const kept = state.filter(({ header }) => header.lastPhysicalOffset >= keptFrom);
    if (!kept.every(({ name }) => this.hasWholeFile(name))) return false;
    this.load(kept);
    return true;
  }

  async clear(): Promise<void> {
    await this.close();
    this.load([]);
  }

  /** Removes the files that are not in use: replay makes again whatever they held. */
  async resume(isUnclean: boolean): Promise<void> {
    const { disk } = this.pool;
    const inUse = new Set(this.files.map(({ path }) => basename(path)));
    const unused = this.list().filter((name) => !inUse.has(name));
    for (const name of unused) await disk.unlink(`${this.directory}/${name}`);
    if (unused.length > 0) await disk.syncDirectory(this.directory);
    if (isUnclean) await this.open[0]?.cutToHeader();
  }

  stopAt(physicalOffset: number): void {
    this.unindexedFrom = physicalOffset;
  }

  /** Topics share the hash chains, so a dead topic's entries stay until it is erased. No lookup follows a chain below the fence. */
  dropTopic(): void {}

  dropBelow(physicalOffset: number): Promise<void> {
    return this.removals(async () => {
      for (const file of [...this.files]) {
        if (file.header.lastPhysicalOffset >= physicalOffset || this.open.includes(file)) return;
        await file.unmap();
        await this.pool.disk.unlink(file.path);
        this.files.shift();
      }
    });
  }

  forget(gone: GoneRecords, env: Pick<Environment, "clock" | "health">): Promise<void> {
    const { disk } = this.pool;
    return this.removals(async () => {
      for (const { path, header } of this.filesWithEntries) {
        if (header.lastPhysicalOffset < gone.fromOffset || header.firstPhysicalOffset >= gone.toOffset) continue;
        // A file that is lost has no hashes, and the next start builds the index again.
        if (!this.hasWholeFile(basename(path))) continue;
        await withFileAsync(disk, path, "write", (file) =>
          new EntryClearer(env, file, this.geometry, header).clear(gone),
        );
      }
    });
  }

  async close(): Promise<void> {
    this.reservedEntries = 0;
    for (const file of this.files) await file.unmap();
  }

  private async sync(): Promise<void> {
    const { filesBegun } = this;
    for (const file of [...this.files]) {
      await file.sync();
      if (file.freeEntries === 0 && !file.isDirty) await file.unmap();
    }
    if (filesBegun > this.namesSynced) await this.pool.disk.syncDirectory(this.directory);
    this.namesSynced = filesBegun;
  }

  private load(states: readonly IndexFileState[]): void {
    this.files = states.map(({ name, header }) => this.fileNamed(name, { ...header }));
    this.open = this.files.slice(-1).filter((file) => file.freeEntries > 0);
    this.reservedEntries = 0;
  }

  private fileNamed(name: string, header: IndexHeader): IndexFile {
    return new IndexFile(this.pool, this.geometry, `${this.directory}/${name}`, header);
  }

  /** The local time as yyyyMMddHHmmssSSS, or if the clock would repeat or go back, the number after the last name. */
  private newName(): string {
    const nowMs = this.pool.clock.nowMs();
    const local = new Date(nowMs - 60_000 * new Date(nowMs).getTimezoneOffset());
    const name = local.toISOString().replace(/\D/g, "");
    const last = [...this.list(), ...this.files.map(({ path }) => basename(path))].sort().at(-1) ?? "";
    return name > last ? name : String(BigInt(last) + 1n);
  }
}
