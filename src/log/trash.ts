import { basename, dirname } from "node:path";
import { errorCode } from "../api/index.js";
import { LAYOUT, TOPIC_DIRECTORIES } from "../format/index.js";
import { type MappedFileQueue, type MappingPool, retryUntilDone } from "../mapped/index.js";
import { allFinished, Pacer, Serial, unwatched } from "../os/index.js";
import type { ConsumeQueue } from "./consume-queue.js";

/** How long a holder may keep a removed file before its hold is revoked. */
export const GRACE_PERIOD_MS = 3000;
/** Enough to keep the disk's background threads busy. */
const CONCURRENT_DESTROYS = 16;

export type ReclaimTimings = { unmap: number; unlink: number };

/** A topic's queues on their way out. */
export class Discarded {
  /** By each directory that was moved, its path in the trash. */
  readonly trashPaths = new Map<string, string>();

  constructor(
    readonly topic: string,
    readonly queues: readonly ConsumeQueue[],
  ) {}

  get fileBytes(): number {
    return this.queues.reduce((sum, queue) => sum + queue.fileBytes, 0);
  }
}

/** Renames directories into the trash, which is quick, and unmaps and unlinks their files in the background. */
export class Reclaimer {
  /** The length of the queue files that wait to be unlinked. */
  pendingBytes = 0;
  private readonly trash: string;
  private readonly serial = new Serial();
  private readonly pending = new Map<Promise<unknown>, Discarded>();
  private readonly unmapPacer: Pacer;
  private nextTrashNumber = 1;

  constructor(
    private readonly pool: MappingPool,
    private readonly root: string,
    private readonly closing: AbortSignal,
  ) {
    this.trash = `${root}/${LAYOUT.trash}`;
    this.unmapPacer = new Pacer(pool.clock);
  }

  /** Takes on what an earlier run left in the trash. Call it before anything is moved there. */
  findLeftovers(): Discarded {
    const leftovers = new Discarded("", []);
    for (const { name } of this.pool.disk.list(this.trash) ?? []) {
      leftovers.trashPaths.set(name, `${this.trash}/${name}`);
      if (/^\d{1,15}$/.test(name)) this.nextTrashNumber = Math.max(this.nextTrashNumber, Number(name) + 1);
    }
    return leftovers;
  }

  /** Durably takes the topics' directories out of their places. After a failure it can be called again. */
  async moveToTrash(topics: readonly Discarded[], kinds = TOPIC_DIRECTORIES): Promise<void> {
    const { disk } = this.pool;
    const parents = kinds.map((name) => `${this.root}/${name}`).filter((path) => disk.stat(path));
    const pacer = new Pacer(this.pool.clock);
    for (const discarded of topics) {
      for (const parent of parents) {
        const directory = `${parent}/${discarded.topic}`;
        if (!this.rename(directory, discarded)) await this.destroyInPlace(directory, discarded);
      }
      if (pacer.isDue) await pacer.giveWay();
    }
    await allFinished([...parents, this.trash].map((path) => disk.syncDirectory(path)));
  }

  /** Resolves when the topic's files are unmapped and gone. Rejects only if the store closes while that is stuck. */
  reclaim(discarded: Discarded): Promise<ReclaimTimings> {
    const bytes = discarded.fileBytes;
    this.pendingBytes += bytes;
    const work = unwatched(this.destroy(discarded)).finally(() => {
      this.pendingBytes -= bytes;
      this.pending.delete(work);
    });
    this.pending.set(work, discarded);
    return unwatched(work);
  }

  /** Frees the path before it returns: an unlink that waited its turn could hit a later file of that name. */
  discardFile(path: string): Promise<void> {
    const discarded = new Discarded("", []);
    return this.pool.disk.unlink(this.rename(path, discarded) ? (discarded.trashPaths.get(path) ?? path) : path);
  }

  get pendingTopics(): Set<string> {
    return new Set(Array.from(this.pending.values(), ({ topic }) => topic));
  }

  async idle(): Promise<void> {
    while (this.pending.size > 0) await allFinished(this.pending.keys());
  }

  /** For a store that closes: no holder is waited for. */
  async finishNow(): Promise<void> {
    for (const { queues } of this.pending.values()) {
      for (const files of streamsOf(queues)) if (files.isHeld) void files.shutdown(0);
    }
    await Promise.allSettled(this.pending.keys());
  }

  /** False if the directory is on another file system than the trash. */
  private rename(directory: string, discarded: Discarded): boolean {
    if (this.pool.disk.stat(directory) === undefined) return true;
    const trashPath = `${this.trash}/${this.nextTrashNumber++}`;
    try {
      this.pool.disk.rename(directory, trashPath);
    } catch (error) {
      if (errorCode(error) === "EXDEV") return false;
      throw error;
    }
    discarded.trashPaths.set(directory, trashPath);
    return true;
  }

  private async destroyInPlace(directory: string, { queues }: Discarded): Promise<void> {
    await allFinished(streamsOf(queues).map((files) => files.shutdown(GRACE_PERIOD_MS)));
    await this.pool.disk.removeTree(directory);
  }

  private async destroy({ queues, trashPaths }: Discarded): Promise<ReclaimTimings> {
    const { pool, closing } = this;
    const timings = { unmap: 0, unlink: 0 };
    const timed = async (stage: keyof ReclaimTimings, work: () => Promise<unknown>): Promise<void> => {
      const startMs = pool.clock.monotonicMs();
      await work();
      timings[stage] += pool.clock.monotonicMs() - startMs;
    };
    // The deletion's reply goes first.
    await pool.clock.nextTurn();
    const streams = streamsOf(queues);
    // Holders are waited for outside the line, so that one of them does not hold up other topics.
    const held = streams.filter((files) => files.isHeld);
    await timed("unmap", () => allFinished(held.map((files) => files.shutdown(closing.aborted ? 0 : GRACE_PERIOD_MS))));
    await this.serial.run(() => timed("unmap", () => this.unmap(streams)));
    await timed("unlink", async () => {
      await this.forEach(streams, async (files) => {
        // Invariant: only paths in the trash are removed. The old path may belong to a new topic by now.
        const trashPath = trashPaths.get(dirname(files.directory));
        if (trashPath === undefined) return;
        files.relocate(`${trashPath}/${basename(files.directory)}`);
        await files.destroy(0, closing);
      });
      await this.forEach([...trashPaths.values()], (path) =>
        retryUntilDone(pool, closing, () => pool.disk.removeTree(path)),
      );
    });
    pool.disk.reached?.("reclaimed");
    return timings;
  }

  /** Small files are unmapped on this thread, so all topics share one line and one pacer. */
  private async unmap(streams: readonly MappedFileQueue[]): Promise<void> {
    for (const files of streams) {
      if (this.unmapPacer.isDue) await this.unmapPacer.giveWay();
      await files.shutdown(0);
    }
  }

  private async forEach<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
    const left = items.values();
    const worker = async (): Promise<void> => {
      for (const item of left) await work(item);
    };
    await allFinished(Array.from({ length: Math.min(CONCURRENT_DESTROYS, items.length) }, worker));
  }
}

function streamsOf(queues: readonly ConsumeQueue[]): MappedFileQueue[] {
  const streams: MappedFileQueue[] = [];
  for (const queue of queues) queue.addStreamsInUse(streams);
  return streams;
}
