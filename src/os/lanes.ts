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

  constructor(private readonly width: number) {}

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.#running < this.width) this.#running++;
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
    const waiter = this.#first;
    this.#first = waiter?.next;
    if (waiter) waiter.start();
    else this.#running--;
  }
}

/** Syncs and pre-faults, which appends wait for. Wider than the thread pool, and well inside koffi's limit. */
export const foreground = new Lane(64);

/** Unmapping, unlinking and punching. Node's pool has four threads by default, so two stay free for flushes. */
export const background = new Lane(2);
