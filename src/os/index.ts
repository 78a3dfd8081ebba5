// The disk and the clock, behind interfaces that tests replace. Owns a store's health and its reserve of disk space.
export { type Clock, every, systemClock, type Timer } from "./clock.js";
export type { DeletionStep, DirectoryEntry, Disk, FileStatus, MapperName, Mapping, OpenFile } from "./disk.js";
export { Health, isDiskFull, isOutOfDescriptors, toStoreError } from "./health.js";
export { checkInPlace, stampOf } from "./in-place.js";
export { allFinished, forEachAtOnce } from "./lanes.js";
export { loadPackage } from "./load-package.js";
export { Pacer } from "./pacer.js";
export { defer, type Deferred, unwatched } from "./promises.js";
export {
  renameDrafts,
  replaceFiles,
  replaceWithBackup,
  syncAncestors,
  withBackup,
  writeDrafts,
  writeDurably,
} from "./replace-file.js";
export { SpaceReserve } from "./space-reserve.js";
export { systemDisk } from "./system-disk.js";
export { sleep, type WaitOptions, Wakeup, within } from "./wakeup.js";
export { insistOnDescriptor, syncFile, untilDescriptor, withFile, withFileAsync } from "./with-file.js";
export { isAllZero, zeroRange } from "./zero-range.js";
