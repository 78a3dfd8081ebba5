// Owns the CommitLog and its bounds, the queues, the key index, the checkpoint and the trash.
export { Checkpointer } from "./checkpoint/checkpointer.js";
export { fingerprint, type JavaCheckpoint, readJavaCheckpoint } from "./checkpoint/java-checkpoint.js";
export { type FileSizes, type LoadedState, readState, restoreQueues } from "./checkpoint/state-file.js";
export { readSyncedMark, SyncedMark } from "./checkpoint/synced-mark.js";
export { CommitLog } from "./commit-log.js";
export { ConsumeQueue } from "./consume-queue.js";
export { IndexFile, readIndexHeader } from "./key-index/index-file.js";
export { KeyIndex } from "./key-index/key-index.js";
export { LogFlusher } from "./log-flusher.js";
export { LogScanner } from "./log-scanner.js";
export { clearIntent, type Intent, readIntent, rewriteRecords, saveIntent } from "./overwriter.js";
export { clearStaleEntries, findBrokenFile, loadFromFiles, removeDroppedFiles } from "./queue-files.js";
export { MAX_SEPARATE_SYNCS } from "./queue-sync.js";
export { salvageFile, salvageLog, salvageStartOf } from "./salvage.js";
export { SealedRanges } from "./sealed-ranges.js";
export { delayOfQueueMs, tagsCodeOf } from "./tags-code.js";
export { Discarded, GRACE_PERIOD_MS, Reclaimer, type ReclaimTimings } from "./trash.js";
