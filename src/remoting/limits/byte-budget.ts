import type { Wakeup } from "../../os/index.js";

/** Every connection may hold this much whatever the others do, so that a few cannot starve the rest. */
const GUARANTEED_BYTES = 64 * 1024;

/** The memory that a server's connections may hold in requests being read or handled, and in replies being sent. */
export class ByteBudget {
  usedBytes = 0;

  constructor(
    readonly totalBytes: number,
    readonly perConnectionBytes: number,
    readonly released: Wakeup,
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
    this.released.notify();
  }
}
