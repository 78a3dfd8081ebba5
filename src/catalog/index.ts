// Owns the topics, the groups, the journal with its fences, and the JSON tables.
export { Batches } from "./batches.js";
export { type JournalLoad, readJournal } from "./journal/journal-reader.js";
export { Journal } from "./journal/journal.js";
export { type Fences, highestFence, type JournalEntry, Ledger, type Removal } from "./journal/ledger.js";
export { ConfigManager, type TableEnvironment, type TableLoad } from "./tables/config-manager.js";
export { ConsumerOffsetManager } from "./tables/consumer-offset-manager.js";
export { DelayOffsetManager } from "./tables/delay-offset-manager.js";
export * from "./tables/subscription-group-manager.js";
export { TopicConfigManager } from "./tables/topic-config-manager.js";
export { TopicAdmin } from "./topic-admin.js";
export * from "./topic-directory.js";
