import type { StoreOptions } from "./options.js";

export interface InspectOptions extends Pick<StoreOptions, "dir" | "mapper" | "logger" | "disk" | "clock"> {
  onProgress?: ((progress: { doneBytes: number; totalBytes: number }) => void) | undefined;
}

export interface RepairOptions extends InspectOptions {
  /** Stop at the preview. */
  dryRun?: boolean | undefined;
}
