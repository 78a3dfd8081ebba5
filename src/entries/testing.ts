export type { DeletionStep } from "../os/disk.js";
export type { DiskCall, DiskFault, DiskOperation } from "../testing/operations.js";
export { SimulatedClock } from "../testing/simulated-clock.js";
export { SimulatedDisk, type SimulatedDiskOptions } from "../testing/simulated-disk.js";
