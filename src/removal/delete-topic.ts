import type { DataVersionValue, DeleteOptions, DeleteResult } from "../api/index.js";
import { Batches, type JournalEntry, type Removal } from "../catalog/index.js";
import { queueCount } from "../format/index.js";
import { defer, type Deferred, unwatched } from "../os/index.js";
import type { Core } from "../store/core.js";
import { findUnusedTopics, sizeOfTopic } from "./clean-unused-topic.js";
import type { DeletionFinisher } from "./deletion-finisher.js";
import type { Eraser } from "./erasure/eraser.js";
import { callerOf, checkRemoval, whenReclaimed, withComingFence } from "./removal.js";

interface Outcome {
  results: DeleteResult[];
  swept: string[];
}

interface Request {
  names: readonly string[];
  options: DeleteOptions;
  startMs: number;
  /** Lifts the closing that this request put on its topics. */
  reopen: () => void;
  outcome: Deferred<Outcome>;
}

/**
 * Each topic's directory costs a rename. A larger batch replies before them: the journal has it as unfinished until
 * they are durable, and no other change to the topics runs before that.
 */
export const MAX_RENAMES_BEFORE_REPLY = 256;

/** Deletes topics. docs/deletion.md explains the steps and why they come in this order. */
export class Deletion {
  private readonly batches: Batches<Request>;

  constructor(
    private readonly core: Core,
    private readonly finisher: DeletionFinisher,
    private readonly eraser: Eraser,
  ) {
    this.batches = new Batches(core.changes, (requests) => this.apply(requests));
  }

  /** With no names, this only sweeps. */
  deleteTopics(names: readonly string[], options: DeleteOptions): Promise<Outcome> {
    const { topics, watchers, flusher, clock, disk } = this.core;
    checkRemoval(this.core, names, options, "delete");
    const request = {
      names,
      options,
      startMs: clock.monotonicMs(),
      reopen: topics.close(names),
      outcome: defer<Outcome>(),
    };
    for (const name of names) watchers.notifyTopic(name);
    disk.reached?.("closed");
    // The log can be on its way to the disk while the topics are counted.
    if (names.length > 0) flusher.begin();
    this.batches.add(request, names);
    return request.outcome.promise;
  }

  /** Makes sure that nothing of an earlier topic is left under these names. Runs inside a change. */
  async clearNames(names: readonly string[]): Promise<void> {
    const leftovers = names.filter((name) => this.core.log.topicQueueTable.has(name));
    const removals = leftovers.map((name) => this.removalOf(name, { caller: "create" })!);
    await this.commit(removals, []);
    this.core.topics.announce("deleted", leftovers);
    if (names.some((name) => this.finisher.has(name))) await this.finisher.finish();
  }

  private async apply(requests: Request[]): Promise<void> {
    const accepted = requests.filter((request) => this.isStillAllowed(request));
    // A topic that was created after its deletion was asked for is not closed yet.
    const reopen = this.core.topics.close(accepted.flatMap(({ names }) => names));
    try {
      if (accepted.length > 0) await this.remove(accepted);
    } finally {
      reopen();
      for (const request of accepted) request.reopen();
    }
  }

  /** An earlier change in the line may have protected one of the topics. */
  private isStillAllowed({ names, options, reopen, outcome }: Request): boolean {
    try {
      checkRemoval(this.core, names, options, "delete");
      return true;
    } catch (error) {
      reopen();
      outcome.reject(error);
      return false;
    }
  }

  private async remove(requests: Request[]): Promise<void> {
    const { core, finisher, eraser } = this;
    const { topicConfigs, clock, logger } = core;
    const asked = new Map(requests.flatMap(({ names, options }) => names.map((name) => [name, options] as const)));
    const swept = findUnusedTopics(core).filter((name) => !asked.has(name));
    // Erasure cannot be taken back, so a topic that is only swept along is erased only if a sweep asks for that.
    const sweep = requests.find(({ names }) => names.length === 0)?.options ?? {
      caller: callerOf(requests[0]!.options),
    };
    const all = new Map([...asked, ...swept.map((name) => [name, sweep] as const)]);
    const removals = new Map([...all].map(([name, options]) => [name, this.removalOf(name, options)]));
    const erased = [...all.keys()].filter((name) => all.get(name)!.erase);

    const versions = await this.commit(
      [...removals.values()].filter((removal) => removal !== undefined),
      erased,
    );
    const committedMs = clock.monotonicMs();
    const reclaims = new Map(Array.from(all.keys(), (name) => [name, finisher.whenReclaimed(name)]));
    const repliesEarly = all.size > MAX_RENAMES_BEFORE_REPLY && (await finisher.tryToSaveTables());
    if (!repliesEarly) await finisher.tryToFinish();
    core.topics.announce("deleted", [...versions.keys()]);
    if (erased.length > 0) eraser.start();

    const endMs = clock.monotonicMs();
    const sweptReclaimed = unwatched(Promise.all(swept.map((name) => reclaims.get(name)!)));
    for (const { names, options, startMs, outcome } of requests) {
      const timingsMs = { commit: committedMs - startMs, persist: endMs - committedMs, total: endMs - startMs };
      const results = names.map((topic): DeleteResult => {
        const { kind, queues = 0, messages = 0, bytes = 0 } = removals.get(topic) ?? {};
        const existed = kind === "delete";
        if (!existed) logger.warn({ topic }, "Asked to delete a topic that has no config");
        const dataVersion = versions.get(topic) ?? topicConfigs.dataVersion.value;
        const files = sweptReclaimed.then(() => reclaims.get(topic));
        const reclaimed = whenReclaimed(core, files, options.erase ? eraser.whenErased(topic) : undefined, startMs);
        return { topic, existed, queues, messages, bytes, swept, dataVersion, timingsMs, reclaimed };
      });
      outcome.resolve({ results, swept });
    }
    if (repliesEarly) await clock.nextTurn().then(() => finisher.tryToFinish());
  }

  /** Undefined if nothing is left under the name. A creation that failed may have left a config on the disk. */
  private removalOf(topic: string, options: DeleteOptions): Removal | undefined {
    const { topicConfigs, log, ledger, clock } = this.core;
    const config = topicConfigs.configs.get(topic);
    if (!config && !log.topicQueueTable.has(topic) && !ledger.of(topic).created) return undefined;
    const { queues, messages, bytes } = sizeOfTopic(this.core, topic);
    return {
      kind: config ? "delete" : "sweep",
      topic,
      fence: log.endOffset,
      timeMs: clock.nowMs(),
      caller: callerOf(options),
      queues: config ? queueCount(config) : queues,
      messages,
      bytes,
    };
  }

  /** The commit point. Returns the data version that each removal left. */
  private async commit(removals: Removal[], erased: string[]): Promise<Map<string, DataVersionValue>> {
    const { log, flusher, journal, disk, logger } = this.core;
    const removed = new Set(removals.map(({ topic }) => topic));
    const entries: JournalEntry[] = [...removals];
    for (const topic of erased) {
      if (!removed.has(topic)) entries.push({ kind: "bury", topic, fence: log.endOffset });
      entries.push({ kind: "erase", topic });
    }
    let versions = new Map<string, DataVersionValue>();
    if (entries.length === 0) return versions;
    await withComingFence(this.core, entries, async () => {
      // Invariant: the log is durable up to a fence before the fence is. Otherwise a power cut could leave the log
      // shorter than the fence, and the messages written there next would be born dead.
      await flusher.sync();
      disk.reached?.("log-synced");
      await journal.commit(entries, () => (versions = this.finisher.forget([...removed])));
    });
    disk.reached?.("committed");
    for (const removal of removals) logger.info(removal, "Deleted a topic");
    return versions;
  }
}
