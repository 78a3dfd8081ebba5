export type { DeletionStep } from "../os/index.js";
export type { DiskCall, DiskFault, DiskOperation } from "../testing/index.js";
export { SimulatedClock } from "../testing/index.js";
export { SimulatedDisk, type SimulatedDiskOptions } from "../testing/index.js";
