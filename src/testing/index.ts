export type { DeletionStep } from "../os/disk.js";
export type { DiskCall, DiskFault, DiskOperation } from "./operations.js";
export { SimulatedClock } from "./simulated-clock.js";
export { SimulatedDisk, type SimulatedDiskOptions } from "./simulated-disk.js";
