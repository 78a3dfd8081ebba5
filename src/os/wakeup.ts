import type { Clock } from "./clock.js";

export interface WaitOptions {
  /** Ends the wait, without an error. */
  signal?: AbortSignal | undefined;
  /** Whether a wait with a limit keeps the process alive. Default true. */
  keepAlive?: boolean;
}

/** Lets loops sleep until something changes. A sleeper must look again when it wakes. */
export class Wakeup {
  private readonly sleepers = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  wait(limitMs = Infinity, { signal, keepAlive = true }: WaitOptions = {}): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        timer?.cancel();
        signal?.removeEventListener("abort", wake);
        this.sleepers.delete(wake);
        resolve();
      };
      const timer = limitMs === Infinity ? undefined : this.clock.after(limitMs, wake, { keepAlive });
      signal?.addEventListener("abort", wake);
      this.sleepers.add(wake);
    });
  }

  readonly notify = (): void => {
    for (const wake of this.sleepers) wake();
  };
}

/** It ends early, without an error, when the signal fires. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Wakeup(clock).wait(delayMs, { signal });
}

/** What the work gives, or undefined if it takes longer than this or the signal fires. The work goes on either way. */
export function within<T>(
  clock: Clock,
  limitMs: number,
  work: Promise<T>,
  signal?: AbortSignal,
): Promise<T | undefined> {
  const wakeup = new Wakeup(clock);
  const expired = wakeup.wait(limitMs, { signal, keepAlive: false }).then(() => undefined);
  return Promise.race([work, expired]).finally(wakeup.notify);
}
