// What deleting, purging and erasing have in common.

import { type DeleteOptions, JettisonError, quote, type Reclaimed } from "../api/index.js";
import type { Catalog, Change } from "../catalog/index.js";
import type { ReclaimTimings } from "../log/index.js";
import { type Clock, unwatched } from "../os/index.js";
import type { Compactor } from "./compaction/compactor.js";

const MAX_CALLER_LENGTH = 256;

export function checkRemovable(
  catalog: Pick<Catalog, "topics" | "topicConfigs" | "ledger">,
  names: readonly string[],
  action: string,
): void {
  for (const name of names) {
    catalog.topics.checkOrdinary(name, action);
    if (catalog.ledger.of(name).protected && catalog.topicConfigs.configs.has(name)) {
      throw new JettisonError(
        "TOPIC_PROTECTED",
        `Cannot ${action} ${quote(name)}: it is protected. Lift the protection first.`,
      );
    }
  }
}

export function callerOf({ caller = "library" }: DeleteOptions): string {
  return caller.slice(0, MAX_CALLER_LENGTH);
}

/** RocketMQ's deletions leave no fence, so a name that is not in use gets one before its bytes are erased. */
export function erasureOf(topic: string, use: { isInUse: boolean; isInUseElsewhere?: boolean }): Change[] {
  const erase: Change = { kind: "erase", topic };
  if (use.isInUse) return [erase];
  // Where another broker has the topic, the retries of its messages here are alive.
  if (use.isInUseElsewhere) return [{ kind: "fence-java-leftovers", topic }, erase];
  return [{ kind: "fence-unused-name", topic }, erase];
}

/**
 * A result's `reclaimed`: resolves when the queue files are gone, then the bytes if that was asked for, and then the
 * space if compaction is on.
 */
export function whenReclaimed(
  clock: Clock,
  compactor: Pick<Compactor, "request">,
  files: Promise<ReclaimTimings | undefined>,
  erased: Promise<NonNullable<Reclaimed["erasure"]>> | undefined,
  startMs: number,
): Promise<Reclaimed> {
  const elapsedMs = (): number => clock.monotonicMs() - startMs;
  const erasing = erased && unwatched(erased.then((erasure) => ({ erasure, erased: elapsedMs() })));
  const packing = compactor.request();
  return unwatched(
    files.then(async (timings = { unmap: 0, unlink: 0 }): Promise<Reclaimed> => {
      const [outcome, compaction] = [await erasing, await packing];
      const timingsMs = { ...timings, total: elapsedMs(), ...(outcome && { erased: outcome.erased }) };
      return { timingsMs, ...(outcome && { erasure: outcome.erasure }), ...(compaction && { compaction }) };
    }),
  );
}
