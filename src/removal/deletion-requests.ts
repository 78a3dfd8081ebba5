import type { DeleteOptions, DeleteResult } from "../api/index.js";
import { type Catalog, findUnusedTopics } from "../catalog/index.js";
import type { CommitLog, Environment } from "../log/index.js";
import type { Watchers } from "../messages/index.js";
import { defer, type Deferred, unwatched } from "../os/index.js";
import { checkRemovable, whenReclaimed } from "./common.js";
import type { Deleted, TopicDeleter } from "./delete-topic.js";
import type { Eraser } from "./erasure/eraser.js";
import { popRetryTopicsOf } from "./pop-retry-topics.js";

interface Outcome {
  results: DeleteResult[];
  swept: string[];
}

interface Request {
  /** A request for a sweep has none. */
  names: readonly string[];
  options: DeleteOptions;
  startMs: number;
  /** Lifts the closing that this request put on its topics. */
  reopen: () => void;
  outcome: Deferred<Outcome>;
}

/** What wraps `deleteTopic`: closes the topics at once, gathers calls that wait side by side, and makes the results. */
export class DeletionRequests {
  private takesPopRetries = false;

  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "logger">,
    private readonly catalog: Catalog,
    private readonly log: Pick<CommitLog, "topicQueueTable" | "beginSync">,
    private readonly watchers: Pick<Watchers, "notifyTopic">,
    private readonly deleter: Pick<TopicDeleter, "deleteTopic">,
    private readonly eraser: Pick<Eraser, "whenErased">,
  ) {}

  async delete(names: readonly string[], options: DeleteOptions): Promise<DeleteResult[]> {
    return names.length === 0 ? [] : (await this.request([...names], options)).results;
  }

  /** Deletes the topics that have queues and no config. Every deletion does that too. */
  async sweep(options: DeleteOptions): Promise<string[]> {
    return (await this.request([], options)).swept;
  }

  /** While a broker serves the store, a topic's pop-retry topics go with it, as in RocketMQ. */
  takePopRetries(isOn: boolean): void {
    this.takesPopRetries = isOn;
  }

  private request(names: readonly string[], options: DeleteOptions): Promise<Outcome> {
    const { catalog } = this;
    checkRemovable(catalog, names, "delete");
    const startMs = this.env.clock.monotonicMs();
    const request = { names, options, startMs, reopen: this.close(names), outcome: defer<Outcome>() };
    this.env.disk.reached?.("closed");
    // The log can be on its way to the disk while the topics are counted.
    if (names.length > 0) this.log.beginSync();
    catalog.line.join(this.runBatch, request, names);
    return request.outcome.promise;
  }

  private close(names: readonly string[]): () => void {
    for (const name of names) this.watchers.notifyTopic(name);
    return this.catalog.topics.close(names);
  }

  private readonly runBatch = async (batch: Request[]): Promise<void> => {
    const requests = batch.filter((request) => this.isStillAllowed(request));
    if (requests.length === 0) return;
    const { topics, swept } = this.choose(requests);
    // A topic that was created after its deletion was asked for is not closed yet.
    const reopen = this.close([...topics.keys()]);
    try {
      this.reply(requests, swept, await this.deleter.deleteTopic(topics));
    } finally {
      reopen();
      for (const request of requests) request.reopen();
    }
  };

  /** An earlier change in the line may have protected one of the topics. */
  private isStillAllowed({ names, reopen, outcome }: Request): boolean {
    try {
      checkRemovable(this.catalog, names, "delete");
      return true;
    } catch (error) {
      reopen();
      outcome.reject(error);
      return false;
    }
  }

  private choose(requests: Request[]): { topics: Map<string, DeleteOptions>; swept: string[] } {
    const topics = new Map(requests.flatMap(({ names, options }) => names.map((name) => [name, options] as const)));
    const swept = findUnusedTopics(this.catalog, this.log).filter((name) => !topics.has(name));
    // Erasure cannot be taken back, so a topic that is only swept along is erased only if a sweep asks for that.
    const sweep = requests.find(({ names }) => names.length === 0)?.options ?? { caller: requests[0]!.options.caller };
    for (const name of swept) topics.set(name, sweep);
    for (const { name, parent } of this.takesPopRetries ? popRetryTopicsOf(this.catalog, topics) : []) {
      topics.set(name, topics.get(parent)!);
    }
    return { topics, swept };
  }

  private reply(
    requests: Request[],
    swept: string[],
    { removals, dataVersions, destroyed, committedMs }: Deleted,
  ): void {
    const { clock, logger } = this.env;
    const endMs = clock.monotonicMs();
    const sweptDestroyed = unwatched(Promise.all(swept.map((name) => destroyed.get(name)!)));
    for (const { names, options, startMs, outcome } of requests) {
      const timingsMs = { commit: committedMs - startMs, persist: endMs - committedMs, total: endMs - startMs };
      const results = names.map((topic): DeleteResult => {
        const { kind, queues = 0, messages = 0, bytes = 0 } = removals.get(topic) ?? {};
        const existed = kind === "delete";
        if (!existed) logger.warn({ topic }, "Asked to delete a topic that has no config");
        const dataVersion = dataVersions.get(topic) ?? this.catalog.topicConfigs.dataVersion.value;
        const files = sweptDestroyed.then(() => destroyed.get(topic));
        const erased = options.erase ? this.eraser.whenErased(topic) : undefined;
        const reclaimed = whenReclaimed(clock, files, erased, startMs);
        return { topic, existed, queues, messages, bytes, swept, dataVersion, timingsMs, reclaimed };
      });
      outcome.resolve({ results, swept });
    }
  }
}
