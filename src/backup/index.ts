// Writes backups, checks them, and lays them out as stores again, less what was removed since. Owns their formats.
export { Backups } from "./backups.js";
export { saveRemovals } from "./export.js";
export { layOutStore } from "./lay-out.js";
export { checkFiles } from "./manifest.js";
export { RestoreDirectory } from "./restore-directory.js";
export { planRestore, type RestorePlan } from "./restore-plan.js";
