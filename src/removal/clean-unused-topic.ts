import { errorMessage } from "../api/index.js";
import { type Catalog, findUnusedTopics } from "../catalog/index.js";
import type { CommitLog, Environment, ReclaimTimings, RemovedTopic, Trash } from "../log/index.js";
import { allFinished, defer, type Deferred, type Timer } from "../os/index.js";

const RETRY_MS = 1000;
/** Each topic's directory costs a rename. A larger batch replies before them, and the journal has it as unfinished. */
export const MAX_RENAMES_BEFORE_REPLY = 256;

/** Finds the queues whose topic has no config, and has them destroyed. It runs in the catalog's line. */
export class UnusedTopicCleaner {
  /** Why the last attempt to finish failed. */
  error: string | undefined;
  /** Deletions that are committed, and whose tables or directories are not yet durably gone. */
  private readonly unfinished = new Map<string, { removed: RemovedTopic; destroyed: Deferred<ReclaimTimings> }>();
  private retryTimer: Timer | undefined;

  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "logger" | "health" | "reserve">,
    private readonly catalog: Pick<
      Catalog,
      "topics" | "topicConfigs" | "unfinishedDeletions" | "saveRemovals" | "markDone" | "line"
    >,
    private readonly log: Pick<CommitLog, "topicQueueTable" | "removeQueueFromTopicQueueTable">,
    private readonly trash: Pick<Trash, "moveIn" | "destroy">,
  ) {}

  /**
   * Resolves when the queues are out of their places for good, and gives for each topic when its files are gone.
   * If the disk refuses that, the deletion still stands: it is reported, and tried again.
   */
  async cleanUnusedTopic(): Promise<Map<string, Promise<ReclaimTimings>>> {
    const { catalog, log, unfinished } = this;
    // A deleted topic may have directories and no queue in the table, as after a crash.
    for (const topic of findUnusedTopics(catalog, log, catalog.unfinishedDeletions)) {
      // Only the journal can tell that a config is deleted, and not merely lost.
      if (!catalog.unfinishedDeletions.has(topic) || unfinished.has(topic)) continue;
      unfinished.set(topic, { removed: log.removeQueueFromTopicQueueTable(topic), destroyed: defer() });
    }
    // Earlier ones too: whoever deletes such a name again must not be told that its files are gone.
    const destroyed = new Map(Array.from(unfinished, ([topic, deletion]) => [topic, deletion.destroyed.promise]));
    const finishNow = (): Promise<void> => this.tryToFinish();
    const finishAfterReply = (): void => void catalog.line.run(() => this.env.clock.nextTurn().then(finishNow));
    if (unfinished.size <= MAX_RENAMES_BEFORE_REPLY) await finishNow();
    else await catalog.saveRemovals().then(finishAfterReply, finishNow);
    return destroyed;
  }

  /** Each step can be repeated. */
  private async finish(): Promise<void> {
    const { catalog, trash } = this;
    const { disk, reserve } = this.env;
    const deletions = [...this.unfinished.values()];
    if (deletions.length === 0) return;
    const moved = reserve.lend(() => trash.moveIn(deletions.map(({ removed }) => removed)));
    await allFinished([moved, catalog.saveRemovals()]);
    disk.reached?.("persisted");
    catalog.markDone([...this.unfinished.keys()]);
    disk.reached?.("done");
    this.unfinished.clear();
    this.error = undefined;
    for (const { removed, destroyed } of deletions) trash.destroy(removed).then(destroyed.resolve, destroyed.reject);
  }

  /** Rejects if a deletion of one of these names cannot be finished now. */
  async finishFor(names: readonly string[]): Promise<void> {
    if (names.some((name) => this.unfinished.has(name))) await this.finish();
  }

  async tryToFinish(): Promise<void> {
    try {
      await this.finish();
    } catch (error) {
      this.error = errorMessage(error);
      this.retryLater();
      const fields = { topics: [...this.unfinished.keys()], error: this.error };
      this.env.logger.warn(fields, "Clean-up after a deletion failed and will be retried");
    }
  }

  /** The length of the queue files that the trash has yet to be given. */
  get unfinishedBytes(): number {
    return [...this.unfinished.values()].reduce((sum, { removed }) => sum + removed.fileBytes, 0);
  }

  async finished(): Promise<void> {
    await allFinished(Array.from(this.unfinished.values(), ({ destroyed }) => destroyed.promise));
  }

  abandon(reason: unknown): void {
    this.retryTimer?.cancel();
    for (const { destroyed } of this.unfinished.values()) destroyed.reject(reason);
  }

  private retryLater(): void {
    const { health, clock } = this.env;
    if (health.failure !== undefined) return this.abandon(health.failure);
    const retry = (): void => {
      this.retryTimer = undefined;
      if (!health.signal.aborted) void this.catalog.line.run(() => this.tryToFinish());
    };
    this.retryTimer ??= clock.after(RETRY_MS, retry, { keepAlive: true });
  }
}
