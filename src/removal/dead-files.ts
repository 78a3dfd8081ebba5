import { GRACE_PERIOD_MS, removeDroppedFiles } from "../log/index.js";
import { retryUntilDone } from "../mapped/index.js";
import { Pacer, Serial, unwatched } from "../os/index.js";
import type { Core } from "../store/core.js";

const ENTRIES_PER_STEP = 16_384;

/** Removes the files that a raised fence, or a raised start of the log, has left with nothing alive. */
export class Trimmer {
  private readonly serial = new Serial();
  /** How many trims wait for each topic. */
  private readonly waiting = new Map<string, number>();

  constructor(private readonly core: Core) {}

  isTrimming(topic: string): boolean {
    return this.waiting.has(topic);
  }

  /** Resolves with the time that it took. It is retried until it works or the store closes. */
  trim(topics: readonly string[]): Promise<number> {
    const count = (step: number): void => {
      for (const topic of topics) {
        const trims = (this.waiting.get(topic) ?? 0) + step;
        if (trims === 0) this.waiting.delete(topic);
        else this.waiting.set(topic, trims);
      }
    };
    count(1);
    const trimmed = this.serial.run(async () => {
      const startMs = this.core.clock.monotonicMs();
      await this.retry(() => this.trimQueues(topics));
      return this.core.clock.monotonicMs() - startMs;
    });
    return unwatched(trimmed.finally(() => count(-1)));
  }

  /** Moves the log's start up to the start of a file, and removes all files that lie wholly below it. */
  dropLogBelow(physicalOffset: number): Promise<void> {
    return this.serial.run(async () => {
      const { log, index, checkpointer, disk, journal } = this.core;
      log.minOffset = Math.max(log.minOffset, physicalOffset);
      const indexFiles = index.detachBelow(log.minOffset);
      await this.retry(async () => {
        // Invariant: each queue's next offset is saved before its last record goes. Nothing else would know it.
        await checkpointer.save();
        // Oldest first, as Java cannot start on a log with a gap.
        for (const base of log.files.list().filter((each) => each < log.minOffset)) {
          await log.files.removeFile(base, GRACE_PERIOD_MS);
          await disk.syncDirectory(log.files.directory);
        }
        journal.logMinOffset = log.minOffset;
        for (const file of indexFiles) {
          await file.unmap();
          await disk.unlink(file.path);
        }
        await this.trimQueues([...log.topicQueueTable.keys()]);
      });
    });
  }

  idle(): Promise<void> {
    return this.serial.idle();
  }

  private retry(work: () => Promise<void>): Promise<void> {
    const { pool, health } = this.core;
    return retryUntilDone(pool, health.writesEnded, work);
  }

  private async trimQueues(topics: readonly string[]): Promise<void> {
    const { log, checkpointer, clock } = this.core;
    const pacer = new Pacer(clock);
    const queues = topics.flatMap((topic) => log.queuesOf(topic));
    for (const queue of queues) {
      while (!queue.isDetached && !queue.dropBelow(this.core.floorOf(queue.topic), ENTRIES_PER_STEP))
        await pacer.giveWay();
      if (pacer.isDue) await pacer.giveWay();
    }
    const withDroppedFiles = queues.filter((queue) => !queue.isDetached && queue.hasDroppedFiles);
    if (withDroppedFiles.length === 0) return;
    // Recovery rebuilds everything if a file is missing that the checkpoint still counts on.
    const minOffsets = withDroppedFiles.map((queue) => queue.minOffset);
    const discard = (path: string): Promise<void> => this.core.reclaimer.discardFile(path);
    await checkpointer.save();
    for (const [index, queue] of withDroppedFiles.entries()) {
      if (!queue.isDetached) await removeDroppedFiles(queue, minOffsets[index]!, GRACE_PERIOD_MS, discard);
      if (pacer.isDue) await pacer.giveWay();
    }
  }
}
