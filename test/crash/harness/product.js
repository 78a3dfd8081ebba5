// The harness runs the built package, so that the tests, their child processes and the soak share it.
export { makeHost } from "../../../dist/format/host.js";
export { brokerAccess, openStore } from "../../../dist/store/open-store.js";
export { SimulatedClock, SimulatedDisk } from "../../../dist/testing/index.js";
export { repairStore } from "../../../dist/store/repair.js";
export { Random } from "../../../dist/testing/random.js";
