import type { Clock } from "./clock.js";

const SLICE_MS = 0.5;

/** Cuts long background work into slices, so that it never holds up the event loop. */
export class Pacer {
  private sliceStartMs: number;

  constructor(private readonly clock: Clock) {
    this.sliceStartMs = clock.monotonicMs();
  }

  get isDue(): boolean {
    return this.clock.monotonicMs() - this.sliceStartMs >= SLICE_MS;
  }

  async giveWay(): Promise<void> {
    await this.clock.nextTurn();
    this.sliceStartMs = this.clock.monotonicMs();
  }
}
