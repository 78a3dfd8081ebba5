import { performance } from "node:perf_hooks";
import * as timers from "node:timers";
import { scheduler } from "node:timers/promises";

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

const { clearTimeout, setTimeout } = timers;

/** It uses no timer that a test framework's fake timers replace, or a call would wait for a timer that never fires. */
export const systemClock: Clock = {
  // Looked up each time: a fake `Date` that was in place at loading would otherwise stay for good.
  nowMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, callback, options) {
    const timer = setTimeout(callback, Math.min(delayMs, MAX_TIMER_MS));
    if (!options?.keepAlive) timer.unref();
    return { cancel: () => clearTimeout(timer) };
  },
  nextTurn: () => scheduler.yield(),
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
