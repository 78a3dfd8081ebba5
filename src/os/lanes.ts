interface Waiter {
  start: () => void;
  next?: Waiter;
}

/** Runs at most `width` tasks at a time, in the order they came. */
export class Lane {
  #running = 0;
  // A linked list, since shifting an array of 100,000 waiters copies it each time.
  #first: Waiter | undefined;
  #last: Waiter | undefined;

  constructor(protected width: number) {}

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.#running < this.width && !this.#first) this.#running++;
    else await new Promise<void>((start) => this.#enqueue({ start }));
    try {
      return await task();
    } finally {
      this.#handOver();
    }
  }

  #enqueue(waiter: Waiter): void {
    if (this.#first) this.#last!.next = waiter;
    else this.#first = waiter;
    this.#last = waiter;
  }

  #handOver(): void {
    for (this.#running--; this.#first && this.#running < this.width; this.#running++) {
      this.#first.start();
      this.#first = this.#first.next;
    }
  }
}

/** Node's pool has four threads by default, so two stay free for flushes. */
const NARROW_WIDTH = 2;
/** With work always queued, the pool's threads never sleep, and waking one costs more than an unlink. */
const WIDE_WIDTH = 12;
/** A task that takes longer than this, its wait for a thread included, is one that a flush must not wait behind. */
const QUICK_MS = 5;
const QUIET_MS = 20;

/** A narrow lane that widens while its tasks are quick and nothing more urgent has needed the thread pool of late. */
export class YieldingLane extends Lane {
  #narrowUntilMs = 0;
  #lastEndMs = 0;

  constructor(private readonly nowMs: () => number) {
    super(NARROW_WIDTH);
  }

  get isWide(): boolean {
    return this.width === WIDE_WIDTH;
  }

  override run<T>(task: () => Promise<T>): Promise<T> {
    return super.run(async () => {
      const startMs = this.nowMs();
      if (startMs - this.#lastEndMs > QUIET_MS) this.width = NARROW_WIDTH;
      try {
        return await task();
      } finally {
        const endMs = (this.#lastEndMs = this.nowMs());
        const mayWiden = endMs - startMs < QUICK_MS && endMs >= this.#narrowUntilMs;
        this.width = mayWiden ? Math.min(this.width + 1, WIDE_WIDTH) : NARROW_WIDTH;
      }
    });
  }

  giveWay(): void {
    this.width = NARROW_WIDTH;
    this.#narrowUntilMs = this.nowMs() + QUIET_MS;
  }
}

/** Unmapping, unlinking and punching. */
export const background = new YieldingLane(() => performance.now());

/** Wider than the thread pool, and well inside koffi's limit. */
const foreground = new Lane(64);

/** For syncs and pre-faults, which appends wait for. */
export function runInForeground<T>(task: () => Promise<T>): Promise<T> {
  background.giveWay();
  return foreground.run(task);
}
