export interface Timer {
  cancel(): void;
}

/** Everything that depends on time, so that tests can control it. */
export interface Clock {
  /** Wall time in epoch milliseconds. It can jump either way. */
  nowMs(): number;
  /** For durations: fractional milliseconds that never run backwards. */
  monotonicMs(): number;
  /** A timer keeps the process alive only if it says so. */
  after(delayMs: number, callback: () => void, options?: { keepAlive: boolean }): Timer;
  /** Resolves once the event loop has had a turn. */
  nextTurn(): Promise<void>;
}

/** Node runs a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: Date.now,
  monotonicMs: () => performance.now(),
  after(delayMs, callback, options) {
    const timer = setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS));
    if (!options?.keepAlive) timer.unref();
    return { cancel: () => clearTimeout(timer) };
  },
  nextTurn: () => new Promise((resolve) => setImmediate(resolve)),
};

/** Calls `work` each time the interval has passed, until it is cancelled. */
export function every(clock: Clock, intervalMs: number, work: () => void): Timer {
  const tick = (): void => {
    timer = clock.after(intervalMs, tick);
    work();
  };
  let timer = clock.after(intervalMs, tick);
  return { cancel: () => timer.cancel() };
}
