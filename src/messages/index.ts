// Appends, reads and looks up messages, and tells whether a record is alive. Owns the list of waiting readers.
export { Appender } from "./appender.js";
export { belongsToFenced, holdsCopies, isDead } from "./liveness.js";
export { Lookup } from "./lookup.js";
export { QueueReader } from "./queue-reader.js";
export { Reading, tagsOf } from "./reader.js";
export { Watchers } from "./watchers.js";
