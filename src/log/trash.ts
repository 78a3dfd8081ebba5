import pLimit from "p-limit";
import { errorCode } from "../api/index.js";
import { TOPIC_DIRECTORIES } from "../format/index.js";
import { retryUntilDone } from "../mapped/index.js";
import { allFinished, forEachAtOnce, Pacer, unwatched } from "../os/index.js";
import { HOLD_LIMIT_MS } from "./commit-log.js";
import type { Environment } from "./environment.js";
import type { ConsumeQueue } from "./queues/consume-queue.js";
import { RemovedTopic } from "./removed-topic.js";

/** Enough to keep the disk's background threads busy. */
const CONCURRENT_DESTROYS = 16;

export type ReclaimTimings = { unmap: number; unlink: number };

/** Directories are renamed into the trash, which is quick. Their files are unmapped and unlinked in the background. */
export class Trash {
  /** The length of the queue files that wait to be unlinked. */
  pendingBytes = 0;
  private readonly pending = new Map<Promise<unknown>, RemovedTopic>();
  /** Small files are unmapped on this thread, so all topics share one line and one pacer. */
  private readonly unmapLine = pLimit(1);
  private readonly unmapPacer: Pacer;
  private nextNumber = 1;

  constructor(private readonly env: Pick<Environment, "pool" | "disk" | "clock" | "paths" | "health">) {
    this.unmapPacer = new Pacer(env.clock);
  }

  /** Takes on what an earlier run left. Call it before anything is moved in. */
  destroyLeftovers(): void {
    const { disk, paths } = this.env;
    const leftovers = new RemovedTopic();
    for (const { name } of disk.list(paths.trash) ?? []) {
      leftovers.trashPaths.set(name, `${paths.trash}/${name}`);
      if (/^\d{1,15}$/.test(name)) this.nextNumber = Math.max(this.nextNumber, Number(name) + 1);
    }
    void this.destroy(leftovers);
  }

  /** Durably takes the topics' directories out of their places. After a failure it can be called again. */
  async moveIn(topics: readonly RemovedTopic[], kinds = TOPIC_DIRECTORIES): Promise<void> {
    const { disk, clock, paths } = this.env;
    const parents = kinds.map((name) => `${paths.root}/${name}`).filter((path) => disk.stat(path));
    const pacer = new Pacer(clock);
    for (const removed of topics) {
      for (const directory of parents.map((parent) => `${parent}/${removed.topic}`)) {
        if (this.rename(directory, removed)) continue;
        await allFinished(removed.queues.map((queue) => queue.shutdown(HOLD_LIMIT_MS)));
        await disk.removeTree(directory);
      }
      if (pacer.isDue) await pacer.giveWay();
    }
    await allFinished([...parents, paths.trash].map((path) => disk.syncDirectory(path)));
  }

  /**
   * Resolves when the topic's files are unmapped, and those that were moved in are gone. Rejects only if the store
   * closes while that is stuck.
   */
  destroy(removed: RemovedTopic): Promise<ReclaimTimings> {
    const bytes = removed.fileBytes;
    this.pendingBytes += bytes;
    const work = this.destroyQueues(removed).finally(() => {
      this.pendingBytes -= bytes;
      this.pending.delete(work);
    });
    this.pending.set(work, removed);
    return unwatched(work);
  }

  private async destroyQueues({ queues: all, trashPaths }: RemovedTopic): Promise<ReclaimTimings> {
    const { pool, disk, clock, health } = this.env;
    const { signal } = health;
    const timings = { unmap: 0, unlink: 0 };
    const timed = async (stage: keyof ReclaimTimings, work: () => Promise<unknown>): Promise<void> => {
      const startMs = clock.monotonicMs();
      await work();
      timings[stage] += clock.monotonicMs() - startMs;
    };
    // The deletion's reply goes first.
    await clock.nextTurn();
    const queues = all.filter((queue) => queue.isInUse);
    // Holders are waited for outside the line, so that one of them does not hold up other topics.
    const held = queues.filter((queue) => queue.isHeld);
    await timed("unmap", () => allFinished(held.map((queue) => queue.shutdown(signal.aborted ? 0 : HOLD_LIMIT_MS))));
    await this.unmapLine(timed, "unmap", () => this.unmap(queues));
    await timed("unlink", async () => {
      await forEachAtOnce(queues, CONCURRENT_DESTROYS, (queue) => queue.destroy(trashPaths, signal));
      // The files that were never mapped go with their directories.
      await forEachAtOnce([...trashPaths.values()], CONCURRENT_DESTROYS, (path) =>
        retryUntilDone(pool, signal, () => disk.removeTree(path)),
      );
    });
    disk.reached?.("reclaimed");
    return timings;
  }

  /** Frees the path before it returns: an unlink that waited its turn could hit a later file of that name. */
  discardFile(path: string): Promise<void> {
    const removed = new RemovedTopic();
    this.rename(path, removed);
    return this.env.disk.unlink(removed.trashPaths.get(path) ?? path);
  }

  get pendingTopics(): Set<string> {
    return new Set(Array.from(this.pending.values(), ({ topic }) => topic));
  }

  async idle(): Promise<void> {
    while (this.pending.size > 0) await allFinished(this.pending.keys());
  }

  /** For a store that closes: no holder is waited for. */
  async finishNow(): Promise<void> {
    for (const { queues } of this.pending.values())
      for (const queue of queues) if (queue.isHeld) void queue.shutdown(0);
    await Promise.allSettled(this.pending.keys());
  }

  /** False if the path is on another file system than the trash. */
  private rename(path: string, removed: RemovedTopic): boolean {
    const { disk, paths } = this.env;
    if (disk.stat(path) === undefined) return true;
    const trashPath = `${paths.trash}/${this.nextNumber++}`;
    try {
      disk.rename(path, trashPath);
    } catch (error) {
      if (errorCode(error) === "EXDEV") return false;
      throw error;
    }
    removed.trashPaths.set(path, trashPath);
    return true;
  }

  private async unmap(queues: readonly ConsumeQueue[]): Promise<void> {
    for (const queue of queues) {
      if (this.unmapPacer.isDue) await this.unmapPacer.giveWay();
      await queue.shutdown(0);
    }
  }
}
