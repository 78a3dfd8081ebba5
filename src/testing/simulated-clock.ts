import { JettisonError, quote } from "../api/index.js";
import { type Clock, systemClock, type Timer } from "../os/index.js";

const DEFAULT_START_MS = Date.UTC(2030, 0, 1);

/** A clock that stands still until it is told to move. */
export class SimulatedClock implements Clock {
  #wallOffsetMs: number;
  #elapsedMs = 0;
  /** In the order in which they fire. */
  #timers: { dueMs: number; callback: () => void }[] = [];

  constructor(options: { nowMs?: number | undefined } = {}) {
    this.#wallOffsetMs = options.nowMs ?? DEFAULT_START_MS;
  }

  nowMs(): number {
    return Math.floor(this.#wallOffsetMs + this.#elapsedMs);
  }

  monotonicMs(): number {
    return this.#elapsedMs;
  }

  after(delayMs: number, callback: () => void): Timer {
    // As in Node, no timer is due in under a millisecond, so one that sets itself again cannot hold time still.
    const timer = { dueMs: this.#elapsedMs + (delayMs >= 1 ? delayMs : 1), callback };
    this.#timers.splice(this.#timers.findLastIndex((other) => other.dueMs <= timer.dueMs) + 1, 0, timer);
    return { cancel: () => void (this.#timers = this.#timers.filter((other) => other !== timer)) };
  }

  nextTurn(): Promise<void> {
    return systemClock.nextTurn();
  }

  /** Lets time pass. Timers fire in order, each at its own time and with a turn of the event loop after it. */
  async advance(durationMs: number): Promise<void> {
    if (!Number.isFinite(durationMs) || durationMs < 0) {
      throw new JettisonError("INVALID_ARGUMENT", `Cannot advance by ${quote(durationMs)} ms. Give 0 or more.`);
    }
    const endMs = this.#elapsedMs + durationMs;
    while (this.#timers[0] !== undefined && this.#timers[0].dueMs <= endMs) await this.advanceToNextTimer();
    this.#elapsedMs = Math.max(this.#elapsedMs, endMs);
  }

  /** Lets time pass until one timer has fired. False if there is none. */
  async advanceToNextTimer(): Promise<boolean> {
    const timer = this.#timers.shift();
    if (timer === undefined) return false;
    this.#elapsedMs = Math.max(this.#elapsedMs, timer.dueMs);
    timer.callback();
    await this.nextTurn();
    return true;
  }

  /** Sets the wall time, forwards or back, as an operator or NTP would. Timers take no notice. */
  setNowMs(nowMs: number): void {
    this.#wallOffsetMs = nowMs - this.#elapsedMs;
  }
}
