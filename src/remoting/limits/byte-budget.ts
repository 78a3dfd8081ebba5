import type { Wakeup } from "../../os/index.js";

/** Every connection may hold this much whatever the others read, so that a few cannot starve the rest. */
export const GUARANTEED_BYTES = 64 * 1024;

/** The memory that a server's connections may hold in requests being read or handled, and in replies being sent. */
export class ByteBudget {
  usedBytes = 0;
  /** The part of `usedBytes` that waits for peers to read it. */
  private unsentBytes = 0;

  /** `onShortage` is called whenever a connection is held back for what all of them hold together. */
  constructor(
    private readonly totalBytes: number,
    private readonly perConnectionBytes: number,
    readonly released: Wakeup,
    private readonly onShortage: () => void,
  ) {}

  /** Replies have taken their share. The rest is kept for requests, so that producers do not wait for consumers. */
  get isBackedUp(): boolean {
    return this.unsentBytes > this.totalBytes / 2;
  }

  /** Must a connection that has `unsentBytes` of its own wait for its next reply? Those that lag are the first to. */
  isCongested(unsentBytes: number): boolean {
    const lags = unsentBytes > GUARANTEED_BYTES;
    return unsentBytes > this.perConnectionBytes || (lags ? this.isBackedUp : this.unsentBytes > this.totalBytes);
  }

  /** May a connection that holds `heldBytes` read a frame of `frameBytes`? No frame is too large to go alone. */
  allows(heldBytes: number, unsentBytes: number, frameBytes: number): boolean {
    const wantedBytes = heldBytes + frameBytes;
    if (heldBytes > 0 && wantedBytes > this.perConnectionBytes) return false;
    // A frame leaves room for one of its own size, so that large ones never shut out smaller ones.
    const spareBytes = Math.min(frameBytes, this.totalBytes / 16);
    const fits = this.usedBytes === 0 || this.usedBytes + frameBytes + spareBytes <= this.totalBytes;
    if ((fits || wantedBytes <= GUARANTEED_BYTES) && !this.isCongested(unsentBytes)) return true;
    this.onShortage();
    return false;
  }

  take(bytes: number, unsentBytes: number): void {
    this.usedBytes += bytes;
    this.unsentBytes += unsentBytes;
    if (this.isBackedUp) this.onShortage();
  }

  release(bytes: number, unsentBytes: number): void {
    this.usedBytes -= bytes;
    this.unsentBytes -= unsentBytes;
    this.released.notify();
  }
}
