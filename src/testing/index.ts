// A simulated disk and clock.
export type { DiskCall, DiskFault, DiskOperation } from "./operations.js";
export { Random } from "./random.js";
export { SimulatedClock } from "./simulated-clock.js";
export { SimulatedDisk, type SimulatedDiskOptions } from "./simulated-disk.js";
