import type { Environment } from "./environment.js";

/** What a projection is told of a record. */
export interface ProjectedRecord {
  topic: string;
  keys: readonly string[];
  storeTimestamp: number;
}

/** Records that have left the log, such as by erasure. */
export interface GoneRecords {
  /** They start in this range of the log. */
  fromOffset: number;
  toOffset: number;
  /** Asked in rising order. It must never be true of a record that is alive, or that a crash could bring to life. */
  isGone(physicalOffset: number): boolean;
}

/**
 * State that is derived from the log, and can be built again from it. Appending, checkpoints, recovery and removal
 * treat every projection alike, through this shape.
 */
export interface Projection<State = unknown> {
  /** Its key in the checkpoint. */
  readonly name: "index";
  /** Where the newest record that it has starts, or -1. */
  readonly lastRecordOffset: number;

  /** How much room the record takes, in a unit of the projection's choosing. */
  entriesFor(record: ProjectedRecord): number;
  /** All that can fail when records are applied fails here. */
  reserve(entries: number): void;
  apply(record: ProjectedRecord, physicalOffset: number): void;

  /**
   * Its state now, which is true of the disk once `synced` resolves, and about how many pages that writes.
   * If `synced` rejects, the next call must sync what this one did not.
   */
  checkpoint(): { state: State; synced: Promise<void>; costPages: number };
  /** Takes on a saved state. False if its files are not as that says: it must then be built again. */
  restore(state: State, keptFrom: number): boolean;
  /** Forgets everything, to be built again. */
  clear(): Promise<void>;
  /** Readies its files for the next `apply`, which after an unclean stop may hold more than the state does. */
  resume(isUnclean: boolean): Promise<void>;
  /** A read-only store applies nothing, so the projection lacks the records from here on. */
  stopAt(physicalOffset: number): void;

  /** The topic's records below the fence are dead. */
  dropTopic(topic: string, fence: number): void;
  /** The log's records below this are gone, and a checkpoint says so. */
  dropBelow(physicalOffset: number): Promise<void>;
  /**
   * Durably removes from its files whatever tells of these records' content. It runs beside appends, and after a crash
   * or a failure it must be called again.
   */
  forget(gone: GoneRecords, env: Pick<Environment, "clock" | "health">): Promise<void>;
  close(): Promise<void>;
}
