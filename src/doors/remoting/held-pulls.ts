import { JettisonError, type QueueAddress } from "../../api/index.js";
import type { Watchers } from "../../messages/index.js";
import type { Clock } from "../../os/index.js";
import type { Connection, Reply } from "../../remoting/index.js";

/** Clients give up on a pull after 30 s, and ask for 15 to 20. */
const MAX_HOLD_MS = 60_000;

/** Tries the pull again. Undefined means that it should wait on, which it may not if `last`. */
export type Attempt = (last: boolean) => Reply | undefined;

interface HeldPull {
  retry(last: boolean): void;
}

/** Long polling: pulls that found nothing, and wait for a message. */
export class HeldPulls {
  private readonly held = new Set<HeldPull>();
  private woken = new Set<HeldPull>();

  constructor(
    private readonly watchers: Pick<Watchers, "watch">,
    private readonly clock: Clock,
    private readonly maxCount: number,
  ) {}

  get count(): number {
    return this.held.size;
  }

  hold({ topic, queueId }: QueueAddress, connection: Connection, timeoutMs: number, attempt: Attempt): Promise<Reply> {
    if (this.held.size >= this.maxCount) {
      throw new JettisonError("BUSY", `${this.maxCount} pulls are waiting already. Pull later, or raise maxHeldPulls.`);
    }
    return new Promise((resolve, reject) => {
      const watch = (): (() => void) => this.watchers.watch(topic, queueId, () => this.wake(pull));
      const release = (): void => {
        this.held.delete(pull);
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
