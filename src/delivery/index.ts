// Owns what consumers have been given: the rules for offsets, retries and delays. It knows no protocol.
export { ConsumerLoops } from "./consumer-loops.js";
export { DelayedDelivery } from "./delayed-delivery.js";
export { GroupOffsets, type GroupQueue } from "./group-offsets.js";
export { QueueCursor } from "./queue-cursor.js";
export { ReadPosition } from "./read-position.js";
export { Retries, type RetryCluster, retryTopicOf } from "./retries.js";
export { KeptMessages } from "./kept-messages.js";
export { WaitingDelays } from "./waiting-delays.js";
