import { JettisonError } from "../../api/index.js";
import type { RecordQuery, Watchers } from "../../messages/index.js";
import type { Clock } from "../../os/index.js";
import type { Connection, Reply } from "../../remoting/index.js";

/** Clients give up on a pull after 30 s, and ask for 15 to 20. */
const MAX_HOLD_MS = 60_000;
/** This many tags in its filter take about as much memory as a pull does, and so count as one more. */
const TAGS_PER_PULL = 16;

/** Tries the pull again. Undefined means that it should wait on, which it may not if `last`. */
export type Attempt = (last: boolean) => Reply | undefined;

interface HeldPull {
  retry(last: boolean): void;
}

/** Long polling: pulls that found nothing, and wait for a message. */
export class HeldPulls {
  private readonly held = new Set<HeldPull>();
  private weight = 0;
  private woken = new Set<HeldPull>();

  constructor(
    private readonly watchers: Pick<Watchers, "watch">,
    private readonly clock: Clock,
    private readonly maxCount: number,
  ) {}

  get count(): number {
    return this.held.size;
  }

  hold(query: RecordQuery, connection: Connection, timeoutMs: number, attempt: Attempt): Promise<Reply> {
    const { topic, queueId, tagsCodes } = query;
    const weight = 1 + Math.floor((tagsCodes?.size ?? 0) / TAGS_PER_PULL);
    if (this.weight + weight > this.maxCount) {
      throw new JettisonError(
        "BUSY",
        `There is room for ${this.maxCount} waiting pulls. Pull later, or raise maxHeldPulls.`,
      );
    }
    return new Promise((resolve, reject) => {
      const watch = (): (() => void) => this.watchers.watch(topic, queueId, () => this.wake(pull));
      const release = (): void => {
        if (this.held.delete(pull)) this.weight -= weight;
        timer.cancel();
        stopWatching();
        stopListening();
      };
      const retry = (last: boolean): void => {
        try {
          stopWatching();
          const reply = attempt(last);
          if (reply === undefined) return void (stopWatching = watch());
          resolve(reply);
        } catch (error) {
          reject(error instanceof Error ? error : new Error(String(error)));
        }
        release();
      };
      const pull: HeldPull = { retry };
      let stopWatching = watch();
      const timer = this.clock.after(Math.min(timeoutMs, MAX_HOLD_MS), () => retry(true));
      const stopListening = connection.onClose(() => {
        release();
        resolve({});
      });
      this.held.add(pull);
      this.weight += weight;
    });
  }

  endAll(): void {
    for (const pull of this.held) pull.retry(true);
  }

  /** Waits for the end of the turn, so that one reply carries the messages of every send that was ready in it. */
  private wake(pull: HeldPull): void {
    if (this.woken.size === 0) void this.clock.nextTurn().then(() => this.retryWoken());
    this.woken.add(pull);
  }

  private async retryWoken(): Promise<void> {
    const woken = this.woken;
    this.woken = new Set();
    for (const pull of woken) {
      if (this.held.has(pull)) pull.retry(false);
      // Lets the reply reach its connection, so that the next pull can see whether that is congested.
      await Promise.resolve();
    }
  }
}
