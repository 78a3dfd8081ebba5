export { type Hold, MappedFile, type MappedFileOptions } from "./mapped-file.js";
export { MappedFileQueue, type MappedFileQueueOptions } from "./mapped-file-queue.js";
export { MappingPool, type MappingPoolOptions } from "./mapping-pool.js";
export { ReferenceResource } from "./reference-resource.js";
