import { errorMessage, JettisonError, quote } from "../errors.js";
import { checkTopicName } from "../format/names.js";
import type { Timer } from "../os/clock.js";
import { allFinished } from "../os/with-file.js";
import { queueCount } from "../topics/topic-config.js";
import { checkObject, checkType } from "./arguments.js";
import { cleanUnusedTopic, findUnusedTopics, sizeOfTopic } from "./clean-unused-topic.js";
import type { Core } from "./core.js";
import type { Eraser } from "./erasure/eraser.js";
import type { JournalEntry, Removal } from "./journal/ledger.js";
import type { Discarded, ReclaimTimings } from "./reclaimer.js";
import { type Deferred, defer, unwatched } from "./serial.js";
import { systemTopicRefusal } from "./topic-directory.js";
import type { DeleteOptions, DeleteResult, Reclaimed } from "./types.js";

const MAX_CALLER_LENGTH = 256;
const RETRY_MS = 1000;

interface Unfinished {
  discarded: Discarded;
  reclaimed: Deferred<ReclaimTimings>;
}

/** Deletes topics. docs/deletion.md explains the steps and why they come in this order. */
export class Deletion {
  /** Why the last attempt to finish a committed deletion failed. */
  finishError: string | undefined;
  /** Committed deletions whose tables or directories are not yet durably gone. */
  private readonly unfinished = new Map<string, Unfinished>();
  private retryTimer: Timer | undefined;

  constructor(
    private readonly core: Core,
    private readonly eraser: Eraser,
  ) {}

  /** With no names, this only sweeps. */
  async deleteTopics(
    names: readonly string[],
    options: DeleteOptions,
  ): Promise<{ results: DeleteResult[]; swept: string[] }> {
    const { topics, watchers, changes, clock } = this.core;
    checkRemoval(this.core, names, options, "delete");
    const startMs = clock.monotonicMs();
    const asked = new Set(names);
    const unique = [...asked];
    const reopeners = [topics.close(unique)];
    for (const name of unique) watchers.notifyTopic(name);
    this.core.disk.reached?.("closed");
    return changes.run(async () => {
      try {
        // An earlier change in the line may have created or protected one of them.
        checkRemoval(this.core, unique, options, "delete");
        reopeners.push(topics.close(unique));
        const swept = findUnusedTopics(this.core).filter((name) => !asked.has(name));
        const results = await this.remove(unique, swept, options, startMs);
        return { results: names.map((name) => results.get(name)!), swept };
      } finally {
        for (const reopen of reopeners) reopen();
      }
    });
  }

  /** Makes sure that nothing of an earlier topic is left under these names. Runs inside a change. */
  async clearNames(names: readonly string[]): Promise<void> {
    const leftovers = names.filter((name) => this.core.log.topicQueueTable.has(name));
    if (leftovers.length > 0) await this.remove([], leftovers, { caller: "create" }, this.core.clock.monotonicMs());
    if (names.some((name) => this.unfinished.has(name))) await this.finish();
  }

  /** Takes on deletions that the journal has as committed and not as done. */
  async resume(names: readonly string[]): Promise<void> {
    this.forget(names);
    if (!this.core.settings.readOnly) return this.tryToFinish();
    // Nothing was moved to the trash, so this only unmaps.
    for (const { discarded } of this.unfinished.values()) void this.core.reclaimer.reclaim(discarded);
    this.unfinished.clear();
  }

  get unfinishedTopics(): string[] {
    return [...this.unfinished.keys()];
  }

  /** A failure here does not undo the deletion. It is reported, and tried again. */
  async tryToFinish(): Promise<void> {
    try {
      await this.finish();
    } catch (error) {
      this.finishError = errorMessage(error);
      this.retryLater();
      this.core.logger.warn(
        { topics: this.unfinishedTopics, error: this.finishError },
        "Clean-up after a deletion failed and will be retried",
      );
    }
  }

  async finished(): Promise<void> {
    await allFinished(Array.from(this.unfinished.values(), ({ reclaimed }) => reclaimed.promise));
  }

  private retryLater(): void {
    const { health, clock, changes } = this.core;
    if (health.failure !== undefined) return this.abandon(health.failure);
    const retry = (): void => {
      this.retryTimer = undefined;
      if (!health.signal.aborted) void changes.run(() => this.tryToFinish());
    };
    this.retryTimer ??= clock.after(RETRY_MS, retry, { keepAlive: true });
  }

  abandon(reason: unknown): void {
    this.retryTimer?.cancel();
    for (const { reclaimed } of this.unfinished.values()) reclaimed.reject(reason);
  }

  private async remove(
    asked: string[],
    swept: string[],
    options: DeleteOptions,
    startMs: number,
  ): Promise<Map<string, DeleteResult>> {
    const { topicConfigs, topics, log, flusher, journal, disk, clock, logger } = this.core;
    const { erase = false } = options;
    const fence = log.endOffset;
    const removals = new Map<string, Removal>();
    for (const topic of [...asked, ...swept]) {
      const config = topicConfigs.configs.get(topic);
      const kind = config ? "delete" : "sweep";
      if (config === undefined && !log.topicQueueTable.has(topic)) continue;
      const size = { ...sizeOfTopic(this.core, topic), ...(config && { queues: queueCount(config) }) };
      removals.set(topic, { kind, topic, fence, timeMs: clock.nowMs(), caller: callerOf(options), ...size });
    }
    const entries: JournalEntry[] = [...removals.values()];
    // Erasure cannot be taken back, so it covers the topics that were named, and swept ones only if none was.
    for (const topic of !erase ? [] : asked.length > 0 ? asked : swept) {
      if (!removals.has(topic)) entries.push({ kind: "bury", topic, fence });
      entries.push({ kind: "erase", topic });
    }

    if (entries.length > 0) {
      await withComingFence(this.core, entries, async () => {
        // Invariant: the log is durable up to a fence before the fence is. Otherwise a power cut could leave the log
        // shorter than the fence, and the messages written there next would be born dead.
        await flusher.sync();
        disk.reached?.("log-synced");
        await journal.commit(entries, () => this.forget([...removals.keys()]));
      });
      disk.reached?.("committed");
    }
    const committedMs = clock.monotonicMs();
    const reclaims = new Map(Array.from(this.unfinished, ([name, { reclaimed }]) => [name, reclaimed.promise]));
    await this.tryToFinish();
    topics.announce("deleted", [...removals.keys()]);
    for (const removal of removals.values()) logger.info({ ...removal, erase }, "Deleted a topic");
    if (erase) this.eraser.start();

    const endMs = clock.monotonicMs();
    const timingsMs = { commit: committedMs - startMs, persist: endMs - committedMs, total: endMs - startMs };
    const { counter, timestamp } = topicConfigs.dataVersion;
    const sweptReclaimed = unwatched(Promise.all(swept.map((name) => reclaims.get(name)!)));
    const results = asked.map((topic): [string, DeleteResult] => {
      const { kind, queues = 0, messages = 0, bytes = 0 } = removals.get(topic) ?? {};
      if (kind !== "delete") logger.warn({ topic }, "Asked to delete a topic that has no config");
      const files = sweptReclaimed.then(() => reclaims.get(topic));
      const reclaimed = whenReclaimed(this.core, files, erase ? this.eraser.whenErased(topic) : undefined, startMs);
      const existed = kind === "delete";
      return [
        topic,
        { topic, existed, queues, messages, bytes, swept, dataVersion: { counter, timestamp }, timingsMs, reclaimed },
      ];
    });
    return new Map(results);
  }

  /** Everything in memory, in one step. */
  private forget(names: readonly string[]): void {
    const { topics, topicConfigs, offsets, watchers } = this.core;
    for (const name of names) {
      topics.remove(name);
      topicConfigs.deleteTopicConfig(name);
      offsets.removeTopic(name);
      watchers.notifyTopic(name);
    }
    for (const discarded of cleanUnusedTopic(this.core, names)) {
      this.unfinished.set(discarded.topic, { discarded, reclaimed: defer() });
    }
  }

  /** Everything on disk. Each step can be repeated. */
  private async finish(): Promise<void> {
    const { topicConfigs, offsets, reclaimer, reserve, journal, disk } = this.core;
    const deletions = [...this.unfinished.values()];
    if (deletions.length === 0) return;
    const moved = reserve.lend(() => reclaimer.moveToTrash(deletions.map(({ discarded }) => discarded)));
    await allFinished([moved, topicConfigs.persist(), offsets.hasUnsavedRemoval ? offsets.persist() : moved]);
    disk.reached?.("persisted");
    journal.markDone(this.unfinishedTopics);
    disk.reached?.("done");
    this.unfinished.clear();
    this.finishError = undefined;
    for (const { discarded, reclaimed } of deletions)
      reclaimer.reclaim(discarded).then(reclaimed.resolve, reclaimed.reject);
  }
}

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
