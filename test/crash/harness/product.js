// The harness runs the built package, so that the tests, their child processes and the soak share it.
export { handOverStore, openStore, repairStore, restoreStore, verifyStore } from "../../../dist/index.js";
export { EmbeddedStore, makeHost, newGroupConfig, Random, Retries } from "../../../dist/internals.js";
export { SimulatedClock, SimulatedDisk } from "../../../dist/testing/index.js";
