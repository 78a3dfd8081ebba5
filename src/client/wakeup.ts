import type { Clock } from "../os/index.js";

/** Lets loops sleep until something changes. A sleeper must look again when it wakes. */
export class Wakeup {
  private readonly sleepers = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  /** With a limit, it also keeps the process alive, as there may be no open connection to do so. */
  wait(limitMs?: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        timer?.cancel();
        this.sleepers.delete(wake);
        resolve();
      };
      const timer = limitMs === undefined ? undefined : this.clock.after(limitMs, wake, { keepAlive: true });
      this.sleepers.add(wake);
    });
  }

  notify(): void {
    for (const wake of this.sleepers) wake();
  }
}
