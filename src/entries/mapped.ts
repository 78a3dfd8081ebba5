export { type Hold, MappedFile, type MappedFileOptions } from "../mapped/mapped-file.js";
export { MappedFileQueue, type MappedFileQueueOptions } from "../mapped/mapped-file-queue.js";
export { MappingPool, type MappingPoolOptions } from "../mapped/mapping-pool.js";
export { ReferenceResource } from "../mapped/reference-resource.js";
