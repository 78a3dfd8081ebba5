// Owns the memory mappings: who holds each, how many there may be, and when each is unmapped and unlinked.
export { alignedToFolios, FOLIO_BYTES, PAGE_BYTES, reservedEndFor } from "./folios.js";
export { listSegments, MappedFileQueue, type MappedFileQueueOptions, segmentName } from "./mapped-file-queue.js";
export { type Hold, MappedFile, type MappedFileOptions } from "./mapped-file.js";
export { DEFAULT_MAX_MAPPED_FILES, MappingPool, type MappingPoolOptions } from "./mapping-pool.js";
export { ReferenceResource } from "./reference-resource.js";
export { retryUntilDone } from "./retry.js";
