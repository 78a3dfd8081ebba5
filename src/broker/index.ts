// Owns what a broker knows beyond its store: its clients, their locks and positions, and its registration.
export { addBuiltInTopics, REGION, TRACE_TOPIC } from "./built-in-topics.js";
export { type Client, ClientRegistry, type Consumer, type Subscription } from "./client-registry.js";
export { existingGroup, findGroup, isToolGroup, noSuchGroup, requireGroup } from "./consumer-groups.js";
export { entryOf } from "./maps.js";
export { QueueLocks } from "./queue-locks.js";
export { Reading, ReadPositions } from "./read-positions.js";
export { Registrar } from "./registrar.js";
export { HOUR_MS, type Settings } from "./settings.js";
export { checkTagFilter, parseTags, type TagsCodes, tagsCodesOf } from "./tag-filter.js";
export { autoCreateTopic, createMissing, retryTopicOf } from "./topic-creation.js";
export { deleteTopics, followTopics } from "./topic-deletion.js";
export { Tally, Traffic } from "./traffic.js";
export { within } from "./within.js";
