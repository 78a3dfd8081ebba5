// The store that users see. Opens the rooms below, joins them, and closes them in order.
export type { BrokerAccess, RecordQuery, TopicEvent, WireMessage } from "./broker-access.js";
export type { InspectOptions, RepairOptions } from "./inspection-types.js";
export { brokerAccess, openStore } from "./open-store.js";
export type { StoreOptions } from "./options.js";
export { repairStore } from "./repair.js";
export type { Store } from "./store.js";
export { verifyStore } from "./verify.js";
