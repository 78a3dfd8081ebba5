import { JettisonError, quote } from "../api/index.js";
import { type Clock, type DeletionStep, systemClock } from "../os/index.js";
import { DirectoryTree } from "./directory-tree.js";
import { BLOCK_BYTES, type FileContent } from "./file-content.js";
import { FileSystem } from "./file-system.js";
import { Inode, POISON } from "./inode.js";
import { type DiskFault, type DiskOperation, FAULT_CODES, Operations } from "./operations.js";
import { Random } from "./random.js";

export interface SimulatedDiskOptions {
  /** Decides what a power cut keeps, and the order in which calls complete. Default 0. */
  seed?: number | undefined;
  /** Gives files their times. Pass the store's clock. */
  clock?: Pick<Clock, "nowMs"> | undefined;
  /** Default 1 TiB. Files and directories take whole blocks of 4,096 bytes. */
  capacityBytes?: number | undefined;
  /** False acts as a file system that cannot punch holes. */
  punchHoles?: boolean | undefined;
  /** False acts as a system that has no `syncfs`. */
  syncFileSystem?: boolean | undefined;
}

const DELETION_STEPS: readonly DeletionStep[] = [
  "closed",
  "log-synced",
  "committed",
  "persisted",
  "done",
  "reclaimed",
  "erase-journaled",
  "erased",
];

/** The share of unsynced changes that a power cut keeps. The extremes find the most faults. */
const KEPT_SHARES = [0, 0, 0.1, 0.5, 0.5, 0.9, 1];
/** Mapped files up to this size are also looked at between syncs, which gives their sectors versions in between. */
const SAMPLED_FILE_BLOCKS = 16;

/** A disk in memory that can lose power, fill up and fail. docs/testing.md shows its use. */
export class SimulatedDisk extends FileSystem {
  readonly #options: SimulatedDiskOptions;
  readonly #imageSeeds: Random;
  #crashPoint: number | DeletionStep | undefined;

  constructor(options: SimulatedDiskOptions = {}) {
    const { seed = 0, clock = systemClock, capacityBytes = 2 ** 40, punchHoles = true } = options;
    check(Number.isInteger(seed), `The seed is ${quote(seed)}. Give a whole number.`);
    const volume = { clock, capacityBytes, usedBytes: 0, violations: [], mapped: [], unmapped: [] };
    const operations = new Operations(seed);
    super({ operations, volume, tree: new DirectoryTree(), punchHoles }, options.syncFileSystem ?? true);
    this.capacityBytes = capacityBytes;
    this.#options = options;
    this.#imageSeeds = new Random(~seed);
    operations.listeners.add(({ number }) => {
      if (number === this.#crashPoint) this.crash();
      else if (volume.mapped.length > 0 && operations.random.chance(0.25)) this.#sampleMappedWrites();
    });
  }

  /** How many operations there have been. */
  get operations(): number {
    return this.state.operations.count;
  }

  get crashed(): boolean {
    return this.state.operations.crashed;
  }

  get usedBytes(): number {
    return this.state.volume.usedBytes;
  }

  /** Set it to `usedBytes` to fill the disk. */
  get capacityBytes(): number {
    return this.state.volume.capacityBytes;
  }

  set capacityBytes(bytes: number) {
    check(bytes >= 0, `The capacity is ${quote(bytes)}. Give a number of bytes.`);
    this.state.volume.capacityBytes = bytes;
  }

  /** What would have killed or corrupted a real process, here or before the crashes that led here. */
  get violations(): string[] {
    const { violations, mapped, unmapped } = this.state.volume;
    for (const file of mapped) file.noticeMappedWrites(0, Infinity);
    for (const { path, poisoned } of unmapped) {
      if (poisoned.compare(POISON, 0, poisoned.length) === 0) continue;
      violations.push(`${path} was written through a view after it was unmapped`);
      POISON.copy(poisoned);
    }
    return [...violations];
  }

  /** From now on nothing reaches the disk, and every call fails with EIO. */
  crash(): void {
    const { operations, volume } = this.state;
    volume.violations.splice(0, Infinity, ...this.violations);
    volume.unmapped.length = 0;
    while (volume.mapped.length > 0) volume.mapped.at(-1)!.stopMapping();
    operations.crashed = true;
  }

  /** Crashes just before the operation with this number, or when a deletion next reaches this step. */
  crashAt(point: number | DeletionStep): void {
    check(
      typeof point === "number" ? Number.isInteger(point) && point > this.operations : DELETION_STEPS.includes(point),
      `Cannot crash at ${quote(point)}. Give a number above ${this.operations}, or one of ${DELETION_STEPS.join(", ")}.`,
    );
    this.#crashPoint = point;
  }

  /** The store calls this. */
  reached(step: DeletionStep): void {
    if (step === this.#crashPoint) this.crash();
  }

  /** Makes calls fail. Returns the way to lift the fault. */
  fail(fault: DiskFault): () => void {
    const { code, times = 1 } = fault;
    check(FAULT_CODES.includes(code), `Cannot fail with ${quote(code)}. Use one of ${FAULT_CODES.join(", ")}.`);
    check(times >= 1, `Cannot fail ${quote(times)} times. Give 1 or more.`);
    const own = { ...fault };
    this.state.operations.faults.add(own);
    return () => void this.state.operations.faults.delete(own);
  }

  /** Calls `listener` just before each operation. It may take an image or crash. Returns the way to stop. */
  watch(listener: (operation: DiskOperation) => void): () => void {
    this.state.operations.listeners.add(listener);
    return () => void this.state.operations.listeners.delete(listener);
  }

  /** Resolves when no asynchronous call is under way. */
  idle(): Promise<void> {
    return this.state.operations.idle();
  }

  /** A new disk with what was synced, and a random share of the rest. Each call draws anew. This disk is unchanged. */
  afterPowerLoss(options: Pick<SimulatedDiskOptions, "clock"> = {}): SimulatedDisk {
    const random = new Random(this.#imageSeeds.below(2 ** 32));
    const [keptNames, keptBytes] = [random.pick(KEPT_SHARES), random.pick(KEPT_SHARES)];
    const eachFileDiffers = random.chance(0.5);
    const image = this.#image(
      options,
      (content) => content.afterPowerLoss(random, eachFileDiffers ? random.pick(KEPT_SHARES) : keptBytes),
      () => random.chance(keptNames),
    );
    image.state.tree.finishSync(undefined, Infinity);
    return image;
  }

  /** A new disk as the next process finds it after a SIGKILL: all is there, and what was unsynced is still unsynced. */
  afterKill(options: Pick<SimulatedDiskOptions, "clock"> = {}): SimulatedDisk {
    return this.#image(options, (content) => content.copy());
  }

  #image(
    options: SimulatedDiskOptions,
    copyContent: (content: FileContent) => FileContent,
    editSurvives = () => true,
  ): SimulatedDisk {
    const seed = this.#imageSeeds.below(2 ** 32);
    const image = new SimulatedDisk({ ...this.#options, ...options, seed, capacityBytes: this.capacityBytes });
    const { volume } = image.state;
    // Reading the violations also brings in all that was written through mappings.
    volume.violations.push(...this.violations);
    const copyFile = (file: Inode): Inode => new Inode(volume, copyContent(file.content), file.modifiedMs);
    image.state.tree = this.state.tree.copy(copyFile, editSurvives);
    for (const node of image.state.tree.nodes()) {
      volume.usedBytes += BLOCK_BYTES * (node.isDirectory ? 1 : node.content.blocks.size);
    }
    return image;
  }

  #sampleMappedWrites(): void {
    const file = this.state.operations.random.pick(this.state.volume.mapped);
    if (file.content.blocks.size <= SAMPLED_FILE_BLOCKS) file.noticeMappedWrites(0, Infinity);
  }
}

function check(valid: boolean, problem: string): void {
  if (!valid) throw new JettisonError("INVALID_ARGUMENT", problem);
}
