import { guardLogger, type Logger } from "../api/index.js";
import { type Clock, type Disk, type MapperName, systemClock, systemDisk } from "../os/index.js";

/** Under half of Linux's default `vm.max_map_count`, which the whole process shares. */
export const DEFAULT_MAX_MAPPED_FILES = 30_000;

export interface MappingPoolOptions {
  mapper?: MapperName | undefined;
  maxMappedFiles?: number | undefined;
  logger?: Logger | undefined;
  disk?: Disk | undefined;
  clock?: Clock | undefined;
}

interface Evictable {
  /** Unmaps at once and gives true, unless something holds the file. */
  evict(): boolean;
}

/** What mapped files share: their disk and clock, the totals, and a budget of mappings. */
export class MappingPool {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly logger: Logger;
  /** A file counts until its unmapping has finished. */
  mappedFiles = 0;
  mappedBytes = 0;
  /** The latest error of each removal that is being retried. */
  readonly stuckRemovals = new Map<unknown, string>();
  private readonly maxMappedFiles: number;
  private readonly evictable = new Set<Evictable>();
  /** Kept between evictions: starting afresh would walk over every deleted slot of the set each time. */
  private oldestFirst: Iterator<Evictable> = this.evictable.values();

  constructor(options: MappingPoolOptions = {}) {
    this.disk = options.disk ?? systemDisk(options.mapper);
    this.clock = options.clock ?? systemClock;
    this.logger = guardLogger(options.logger);
    this.maxMappedFiles = options.maxMappedFiles ?? DEFAULT_MAX_MAPPED_FILES;
  }

  /** Unmaps the idle files that were mapped longest ago, until one more fits the budget. */
  makeRoom(): void {
    for (let tries = this.evictable.size + 1; tries > 0 && this.mappedFiles >= this.maxMappedFiles; tries--) {
      const next = this.oldestFirst.next();
      if (next.done) this.oldestFirst = this.evictable.values();
      else next.value.evict();
    }
  }

  allowEviction(file: Evictable): void {
    this.evictable.add(file);
  }

  forget(file: Evictable): void {
    this.evictable.delete(file);
  }
}
