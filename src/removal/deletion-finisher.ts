import { type DataVersionValue, errorMessage } from "../api/index.js";
import type { Discarded, ReclaimTimings } from "../log/index.js";
import { allFinished, defer, type Deferred, type Timer } from "../os/index.js";
import type { Core } from "../store/core.js";
import { cleanUnusedTopic } from "./clean-unused-topic.js";

const RETRY_MS = 1000;

/** The steps of a deletion after its commit point: `deleteTopicConfig`, `cleanUnusedTopic`, and making both durable. */
export class DeletionFinisher {
  /** Why the last attempt failed. */
  finishError: string | undefined;
  /** Committed deletions whose tables or directories are not yet durably gone. */
  private readonly unfinished = new Map<string, { discarded: Discarded; reclaimed: Deferred<ReclaimTimings> }>();
  private retryTimer: Timer | undefined;

  constructor(private readonly core: Core) {}

  /** Everything in memory, in one step. Returns the data version that each topic's deletion left. */
  forget(names: readonly string[]): Map<string, DataVersionValue> {
    const { topics, topicConfigs, offsets, watchers } = this.core;
    const versions = new Map<string, DataVersionValue>();
    for (const name of names) {
      topics.remove(name);
      topicConfigs.deleteTopicConfig(name);
      versions.set(name, topicConfigs.dataVersion.value);
      offsets.removeTopic(name);
      watchers.notifyTopic(name);
    }
    for (const discarded of cleanUnusedTopic(this.core, names)) {
      this.unfinished.set(discarded.topic, { discarded, reclaimed: defer() });
    }
    return versions;
  }

  /** Everything on disk. Each step can be repeated. */
  async finish(): Promise<void> {
    const { reclaimer, reserve, journal, disk } = this.core;
    const deletions = [...this.unfinished.values()];
    if (deletions.length === 0) return;
    const moved = reserve.lend(() => reclaimer.moveToTrash(deletions.map(({ discarded }) => discarded)));
    await allFinished([moved, this.saveTables()]);
    disk.reached?.("persisted");
    journal.markDone([...this.unfinished.keys()]);
    disk.reached?.("done");
    this.unfinished.clear();
    this.finishError = undefined;
    for (const { discarded, reclaimed } of deletions)
      reclaimer.reclaim(discarded).then(reclaimed.resolve, reclaimed.reject);
  }

  /** The part of `finish` that takes the topics out of the tables on disk. A failure is for `tryToFinish` to report. */
  tryToSaveTables(): Promise<boolean> {
    return this.saveTables().then(
      () => true,
      () => false,
    );
  }

  private saveTables(): Promise<void> {
    const { topicConfigs, offsets } = this.core;
    return allFinished([topicConfigs.persist(), ...(offsets.hasUnsavedRemoval ? [offsets.persist()] : [])]);
  }

  /** Takes on deletions that the journal has as committed and not as done. */
  async resume(names: readonly string[]): Promise<void> {
    this.forget(names);
    if (!this.core.settings.readOnly) return this.tryToFinish();
    // Nothing was moved to the trash, so this only unmaps.
    for (const { discarded } of this.unfinished.values()) void this.core.reclaimer.reclaim(discarded);
    this.unfinished.clear();
  }

  /** The length of the queue files that the reclaimer has yet to be given. */
  get unfinishedBytes(): number {
    return [...this.unfinished.values()].reduce((sum, { discarded }) => sum + discarded.fileBytes, 0);
  }

  has(name: string): boolean {
    return this.unfinished.has(name);
  }

  /** Undefined once the deletion is finished, so ask before that. */
  whenReclaimed(name: string): Promise<ReclaimTimings> | undefined {
    return this.unfinished.get(name)?.reclaimed.promise;
  }

  /** A failure here does not undo the deletion. It is reported, and tried again. */
  async tryToFinish(): Promise<void> {
    try {
      await this.finish();
    } catch (error) {
      this.finishError = errorMessage(error);
      this.retryLater();
      this.core.logger.warn(
        { topics: [...this.unfinished.keys()], error: this.finishError },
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
}
