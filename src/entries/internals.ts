// What the crash and interop harnesses need of the built package beyond its public surface. Not in its `exports`.
export { makeHost } from "../format/host.js";
export { encodeProperties } from "../format/properties.js";
export { brokerAccess } from "../store/open-store.js";
export { Random } from "../testing/random.js";
