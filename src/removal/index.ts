// Deletes, purges, expires and erases. Owns the background work that each of these leaves.
export { cleanUnusedTopic, findUnusedTopics, sizeOfTopic } from "./clean-unused-topic.js";
export { Trimmer } from "./dead-files.js";
export { Deletion } from "./delete-topic.js";
export { DeletionFinisher } from "./deletion-finisher.js";
export { Eraser } from "./erasure/eraser.js";
export { Purge } from "./purge.js";
export { Retention } from "./retention.js";
