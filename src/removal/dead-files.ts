import pLimit from "p-limit";
import type { Catalog } from "../catalog/index.js";
import { type Checkpointer, type CommitLog, type Environment, removeDroppedFiles, type Trash } from "../log/index.js";
import { retryUntilDone } from "../mapped/index.js";
import { Pacer, unwatched } from "../os/index.js";

const ENTRIES_PER_STEP = 16_384;

/** Removes the log and queue files that expiry or a purge has left with nothing alive. Failures are retried. */
export class DeadFileRemover {
  private readonly line = pLimit(1);
  /** The topics of each trim that has not finished. */
  private readonly trims = new Set<ReadonlySet<string>>();

  constructor(
    private readonly env: Pick<Environment, "pool" | "clock" | "health">,
    private readonly log: Pick<CommitLog, "topicQueueTable" | "queuesOf" | "expireBelow" | "dropBelow">,
    private readonly catalog: Pick<Catalog, "floorOf">,
    private readonly checkpointer: Pick<Checkpointer, "save">,
    private readonly trash: Pick<Trash, "discardFile">,
  ) {}

  isTrimming(topic: string): boolean {
    return [...this.trims].some((topics) => topics.has(topic));
  }

  /** Call it when these topics' fences have risen. Resolves with the time that it took. */
  trimQueuesOf(topics: readonly string[]): Promise<number> {
    const { clock } = this.env;
    // A queue that is dead throughout needs no search, and its size is right at once.
    for (const queue of topics.flatMap((topic) => this.log.queuesOf(topic))) {
      const floor = this.catalog.floorOf(queue.topic);
      if (queue.lastRecordOffset < floor) queue.dropBelow(floor);
    }
    const trim = new Set(topics);
    this.trims.add(trim);
    const trimmed = this.line(async () => {
      const startMs = clock.monotonicMs();
      await this.retry(() => this.trim(topics));
      return clock.monotonicMs() - startMs;
    });
    return unwatched(trimmed.finally(() => this.trims.delete(trim)));
  }

  /** Expires the log below the start of a file at once, and resolves when all files that lie wholly below are gone. */
  dropLogBelow(physicalOffset: number, { hasLiveRecords = false } = {}): Promise<void> {
    const { log } = this;
    log.expireBelow(physicalOffset, { hasLiveRecords });
    return this.line(() =>
      this.retry(async () => {
        // Invariant: each queue's next offset is saved before its last record goes. Nothing else would know it.
        await this.checkpointer.save();
        await log.dropBelow(physicalOffset);
        await this.trim([...log.topicQueueTable.keys()]);
      }),
    );
  }

  idle(): Promise<void> {
    return this.line(() => {});
  }

  private retry(work: () => Promise<void>): Promise<void> {
    return retryUntilDone(this.env.pool, this.env.health.writesEnded, work);
  }

  private async trim(topics: readonly string[]): Promise<void> {
    const pacer = new Pacer(this.env.clock);
    const queues = topics.flatMap((topic) => this.log.queuesOf(topic));
    for (const queue of queues) {
      while (!queue.isDetached && !queue.dropBelow(this.catalog.floorOf(queue.topic), ENTRIES_PER_STEP))
        await pacer.giveWay();
      if (pacer.isDue) await pacer.giveWay();
    }
    const withDroppedFiles = queues.filter((queue) => !queue.isDetached && queue.hasDroppedFiles);
    if (withDroppedFiles.length === 0) return;
    // Recovery rebuilds everything if a file is missing that the checkpoint still counts on.
    const minOffsets = withDroppedFiles.map((queue) => queue.minOffset);
    const discard = (path: string): Promise<void> => this.trash.discardFile(path);
    await this.checkpointer.save();
    for (const [index, queue] of withDroppedFiles.entries()) {
      if (!queue.isDetached) await removeDroppedFiles(queue, minOffsets[index]!, discard);
      if (pacer.isDue) await pacer.giveWay();
    }
  }
}
