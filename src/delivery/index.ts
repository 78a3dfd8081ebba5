// Owns what consumers have been given: the rules for offsets, retries and delays. It knows no protocol.
export { Consumers } from "./consumer-loops.js";
export { DelayedDelivery } from "./delayed-delivery.js";
export { type GroupQueue, startOffset, tryCommit } from "./group-offsets.js";
export { resendForRetry, sendBack } from "./retries.js";
