import { relative } from "node:path";
import type { JournalEntry } from "../catalog/index.js";
import { QUEUE_ENTRY, QUEUE_ENTRY_BYTES, readInt64, viewOf } from "../format/index.js";
import { type ConsumeQueue, findBrokenFile, type LoadedState, restoreQueues, SealedRanges } from "../log/index.js";
import type { Core } from "../store/core.js";
import type { Walk } from "./log-walk.js";
import type { ReplayPlan } from "./replay.js";

/** How much of the queues and the index can be trusted, and so where recovery begins. */
export interface StartPoint extends ReplayPlan {
  walk: Walk;
  /** Why the queues must be built afresh. It may turn out only during the walk. */
  whyRebuild(): string | undefined;
  /** Called once it is certain that they will be, while the queues still are as they were found. */
  beforeRebuild?(): Promise<void>;
  /** Fences to commit once the log's end is known. */
  fences(endOffset: number): JournalEntry[];
}

/** Starts from our own checkpoint. Nothing below it is read but the newest record. */
export function startFromCheckpoint(core: Core, state: LoadedState, syncedOffset: number): StartPoint {
  const { log, index, ledger, settings } = core;
  log.sealed = new SealedRanges(state.sealed);
  log.sealed.openAt(state.endOffset);
  restoreQueues(state, log, (topic) => ledger.of(topic).resetSeq <= state.journalSeq);

  let brokenFile: string | undefined;
  let staleFile: string | undefined;
  for (const [topic, queues] of log.topicQueueTable) {
    const floor = core.floorOf(topic);
    for (const queue of queues.values()) {
      // A queue with nothing alive needs no file.
      if (queue.lastRecordOffset < floor) queue.dropBelow(floor);
      brokenFile ??= findBrokenFile(queue);
      if (state.closed === undefined && brokenFile === undefined) staleFile ??= findStaleFile(queue);
    }
  }

  const indexFiles = state.index.filter(({ header }) => header.lastPhysicalOffset >= log.minOffset);
  const isIndexWhole = indexFiles.every(({ name }) => index.hasWholeFile(name));
  if (isIndexWhole) index.load(indexFiles);
  return {
    walk: { from: walkStart(core, state), syncedEnd: Math.max(state.endOffset, syncedOffset) },
    queuesFrom: state.endOffset,
    indexFrom: isIndexWhole ? state.endOffset : log.minOffset,
    whyRebuild: () =>
      (brokenFile && `${relative(settings.root, brokenFile)} is missing or has the wrong length`) ??
      (staleFile && `${relative(settings.root, staleFile)} is older than the checkpoint`),
    fences: () => [],
  };
}

/** No crash leaves a queue without the last entry that was synced, but a copy of a running store can. */
function findStaleFile(queue: ConsumeQueue): string | undefined {
  if (queue.isEmpty) return undefined;
  const { files } = queue.entries;
  const entry = Buffer.allocUnsafe(QUEUE_ENTRY_BYTES);
  const position = (queue.nextOffset - 1) * QUEUE_ENTRY_BYTES;
  files.readInto(entry, position);
  const isThere = entry.readInt32BE(QUEUE_ENTRY.sizeBytes) > 0;
  const isLast = readInt64(viewOf(entry), QUEUE_ENTRY.physicalOffset) === queue.lastRecordOffset;
  return isThere && isLast ? undefined : files.pathOf(position);
}

/** True if the record that was the newest at our checkpoint is still there. */
export function hasAnchor({ log }: Core, { lastRecordOffset, endOffset }: LoadedState): boolean {
  const scanner = log.scan(lastRecordOffset);
  return lastRecordOffset >= log.minOffset && scanner.next() && scanner.position === endOffset;
}

/** If the newest record is gone, the log may end anywhere before it, so the whole of the last file is walked. */
function walkStart(core: Core, state: LoadedState): number {
  const { log } = core;
  if (hasAnchor(core, state)) return state.lastRecordOffset;
  return Math.max(log.minOffset, log.files.list().findLast((base) => base < state.endOffset) ?? 0);
}
