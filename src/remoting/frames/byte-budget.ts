/** Every connection may hold this much whatever the others do, so that a few cannot starve the rest. */
const GUARANTEED_BYTES = 64 * 1024;

/** The memory that a server's connections may hold in requests being read or handled, and in replies being sent. */
export class ByteBudget {
  usedBytes = 0;
  private waiting = new Set<() => void>();

  constructor(
    readonly totalBytes: number,
    readonly perConnectionBytes: number,
  ) {}

  /** May a connection that holds `heldBytes` read a frame of `frameBytes`? No frame is too large to go alone. */
  allows(heldBytes: number, frameBytes: number): boolean {
    const wantedBytes = heldBytes + frameBytes;
    if (heldBytes > 0 && wantedBytes > this.perConnectionBytes) return false;
    return wantedBytes <= GUARANTEED_BYTES || this.usedBytes === 0 || this.usedBytes + frameBytes <= this.totalBytes;
  }

  take(bytes: number): void {
    this.usedBytes += bytes;
  }

  release(bytes: number): void {
    this.usedBytes -= bytes;
    if (this.waiting.size === 0) return;
    const woken = this.waiting;
    this.waiting = new Set();
    // Once a turn, however many releases it has: each waiter has to look at its frame again.
    setImmediate(() => woken.forEach((retry) => retry()));
  }

  /** Calls `retry` once, after the next release. */
  wait(retry: () => void): void {
    this.waiting.add(retry);
  }
}
