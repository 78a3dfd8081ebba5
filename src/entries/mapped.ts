export { type Hold, MappedFile, type MappedFileOptions } from "../mapped/index.js";
export { MappedFileQueue, type MappedFileQueueOptions } from "../mapped/index.js";
export { MappingPool, type MappingPoolOptions } from "../mapped/index.js";
export { ReferenceResource } from "../mapped/index.js";
