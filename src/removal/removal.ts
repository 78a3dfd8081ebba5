// What a deletion and a purge have in common.
import { checkObject, checkType, type DeleteOptions, JettisonError, quote, type Reclaimed } from "../api/index.js";
import { type JournalEntry, systemTopicRefusal } from "../catalog/index.js";
import { checkTopicName } from "../format/index.js";
import type { ReclaimTimings } from "../log/index.js";
import { unwatched } from "../os/index.js";
import type { Core } from "../store/core.js";

const MAX_CALLER_LENGTH = 256;

export function checkRemoval(core: Core, names: readonly string[], options: DeleteOptions, action: string): void {
  checkObject(options, "The options", ["erase", "caller"]);
  checkType(options.erase, "erase", "boolean");
  checkType(options.caller, "caller", "string");
  for (const name of names) {
    checkTopicName(name);
    if (core.topics.isSystem(name)) throw systemTopicRefusal(name, action);
    if (core.ledger.of(name).protected && core.topicConfigs.configs.has(name)) {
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

/** Until the commit is decided, nothing may copy a record from below the fence to above it. */
export async function withComingFence(
  core: Core,
  entries: readonly JournalEntry[],
  commit: () => Promise<void>,
): Promise<void> {
  const { comingFences } = core.topics;
  for (const entry of entries) if ("topic" in entry && "fence" in entry) comingFences.set(entry.topic, entry.fence);
  try {
    await commit();
  } finally {
    comingFences.clear();
  }
}

export function whenReclaimed(
  { clock }: Core,
  files: Promise<ReclaimTimings | undefined>,
  erased: Promise<Reclaimed["erasure"]> | undefined,
  startMs: number,
): Promise<Reclaimed> {
  const elapsedMs = (): number => clock.monotonicMs() - startMs;
  const erasing = erased && unwatched(erased.then((erasure) => ({ erasure, erased: elapsedMs() })));
  return unwatched(
    files.then(async (timings = { unmap: 0, unlink: 0 }): Promise<Reclaimed> => {
      const outcome = await erasing;
      if (outcome === undefined) return { timingsMs: { ...timings, total: elapsedMs() } };
      return { timingsMs: { ...timings, total: elapsedMs(), erased: outcome.erased }, erasure: outcome.erasure! };
    }),
  );
}
