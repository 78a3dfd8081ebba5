import pLimit from "p-limit";
import { systemClock } from "./clock.js";

/** Node's pool has four threads by default, so two stay free for flushes. */
const NARROW_WIDTH = 2;
/** With work always queued, the pool's threads never sleep, and waking one costs more than an unlink. */
const WIDE_WIDTH = 12;
/** A task that takes longer than this, its wait for a thread included, is one that a flush must not wait behind. */
const QUICK_MS = 5;
const QUIET_MS = 20;

/** A narrow lane that widens while its tasks are quick and nothing more urgent has needed the thread pool of late. */
export class YieldingLane {
  readonly #limit = pLimit(NARROW_WIDTH);
  #narrowUntilMs = 0;
  #lastEndMs = 0;

  constructor(private readonly nowMs: () => number) {}

  get isWide(): boolean {
    return this.#limit.concurrency === WIDE_WIDTH;
  }

  run<T>(task: () => Promise<T>): Promise<T> {
    return this.#limit(async () => {
      const startMs = this.nowMs();
      if (startMs - this.#lastEndMs > QUIET_MS) this.#setWidth(NARROW_WIDTH);
      try {
        return await task();
      } finally {
        const endMs = (this.#lastEndMs = this.nowMs());
        const mayWiden = endMs - startMs < QUICK_MS && endMs >= this.#narrowUntilMs;
        this.#setWidth(mayWiden ? Math.min(this.#limit.concurrency + 1, WIDE_WIDTH) : NARROW_WIDTH);
      }
    });
  }

  giveWay(): void {
    this.#setWidth(NARROW_WIDTH);
    this.#narrowUntilMs = this.nowMs() + QUIET_MS;
  }

  /** Each assignment queues a microtask, and every flush comes through here. */
  #setWidth(width: number): void {
    if (width !== this.#limit.concurrency) this.#limit.concurrency = width;
  }
}

/** Unmapping, unlinking and punching. */
export const background = new YieldingLane(() => systemClock.monotonicMs());

/** Wider than the thread pool, and well inside koffi's limit. */
const foreground = pLimit(64);

/** For syncs and pre-faults, which appends wait for. */
export function runInForeground<T>(task: () => Promise<T>): Promise<T> {
  background.giveWay();
  return foreground(task);
}

/** Like `Promise.all`, but even after a failure it waits for the rest, so that no disk call outlives its caller. */
export async function allFinished(work: Iterable<Promise<unknown>>): Promise<void> {
  for (const outcome of await Promise.allSettled(work)) if (outcome.status === "rejected") throw outcome.reason;
}

/** Works on every item, in order and at most `width` at a time. It throws the first failure once all have finished. */
export function forEachAtOnce<T>(items: Iterable<T>, width: number, work: (item: T) => unknown): Promise<void> {
  const limit = pLimit(width);
  return allFinished(Array.from(items, (item) => limit(work, item)));
}
