// Describes a store and checks its files. It has no state.
export { inspect, type Inspection, storeOptionsOf } from "./inspect.js";
export { Inventory } from "./inventory.js";
export { patchLog } from "./patch-log.js";
