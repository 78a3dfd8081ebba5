import { relative } from "node:path";
import type { JournalEntry } from "../catalog/index.js";
import { QUEUE_ENTRY, QUEUE_ENTRY_BYTES, readInt64, viewOf } from "../format/index.js";
import {
  type CommitLog,
  type ConsumeQueue,
  findBrokenFile,
  type LoadedState,
  restoreQueues,
  SealedRanges,
} from "../log/index.js";
import type { Parts } from "./context.js";
import type { Walk } from "./log-walk.js";
import type { ReplayPlan } from "./replay.js";

/** How much of the queues and the projections can be trusted, and so where recovery begins. */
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
export function startFromCheckpoint(
  { log, catalog, paths }: Parts<"log" | "catalog" | "paths">,
  state: LoadedState,
  syncedOffset: number,
): StartPoint {
  const sealed = new SealedRanges(state.sealed);
  sealed.openAt(state.endOffset);
  log.trustSeals(sealed);
  restoreQueues(state, log, (topic) => catalog.ledger.of(topic).resetSeq <= state.journalSeq);

  let brokenFile: string | undefined;
  let staleFile: string | undefined;
  for (const [topic, queues] of log.topicQueueTable) {
    const floor = catalog.floorOf(topic);
    for (const queue of queues.values()) {
      // A queue with nothing alive needs no file.
      if (queue.lastRecordOffset < floor) queue.dropBelow(floor);
      brokenFile ??= findBrokenFile(queue);
      if (state.closed === undefined && brokenFile === undefined) staleFile ??= findStaleFile(queue);
    }
  }

  const isRestored = log.projections.every((projection) => projection.restore(state[projection.name], log.keptFrom));
  return {
    walk: { from: walkStart(log, state), syncedEnd: Math.max(state.endOffset, syncedOffset) },
    queuesFrom: state.endOffset,
    projectFrom: isRestored ? state.endOffset : log.keptFrom,
    whyRebuild: () =>
      (brokenFile && `${relative(paths.root, brokenFile)} is missing or has the wrong length`) ??
      (staleFile && `${relative(paths.root, staleFile)} is older than the checkpoint`),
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
export function hasAnchor(log: CommitLog, { lastRecordOffset, endOffset }: LoadedState): boolean {
  const scanner = log.scan(lastRecordOffset);
  return lastRecordOffset >= log.keptFrom && scanner.next() && scanner.position === endOffset;
}

/** If the newest record is gone, the log may end anywhere before it, so the whole of the last file is walked. */
function walkStart(log: CommitLog, state: LoadedState): number {
  if (hasAnchor(log, state)) return state.lastRecordOffset;
  return Math.max(log.keptFrom, log.files.list().findLast((base) => base < state.endOffset) ?? 0);
}
