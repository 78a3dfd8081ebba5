import type { StoreOptions } from "./options.js";

export interface InspectOptions extends Pick<StoreOptions, "dir" | "mapper" | "logger" | "disk" | "clock"> {
  onProgress?: ((progress: { doneBytes: number; totalBytes: number }) => void) | undefined;
}

export interface Fault {
  kind: "log" | "torn-tail" | "queue" | "index" | "table" | "journal";
  /** Relative to the store's directory. */
  file: string;
  /** The byte position in that file. */
  offset: number;
  problem: string;
}

export interface VerifyReport {
  ok: boolean;
  /** The first 1,000 of `faultCount`. */
  faults: Fault[];
  faultCount: number;
  records: number;
  logBytes: number;
  queues: number;
}

export interface RepairOptions extends InspectOptions {
  /** Stop at the preview. */
  dryRun?: boolean | undefined;
}

export interface RepairReport {
  before: VerifyReport;
  /** One sentence for each thing that was done, or would be. Empty if there is nothing to repair. */
  actions: string[];
  /** Copies of what was cut, relative to the store's directory. */
  savedFiles: string[];
  /** Undefined after a dry run. */
  after: VerifyReport | undefined;
}
