import type { Clock } from "../os/index.js";

/** A smaller difference between the two clocks is rounding, or a pause between reading them. */
const LEAST_STEP_MS = 50;
const MAX_STEPS = 1000;

/**
 * Tells how old a part of the log is, although the wall clock that stamped it may have been set back. While the store
 * runs, its time stands still for no step back, and gains nothing when the clock is put right again. A step forward
 * beyond that counts as time that has passed, as it cannot be told from a machine's sleep.
 */
export class SteadyTime {
  /** From each of these places on, the log was stamped by a clock that had been set back by so much. */
  private readonly steps: { fromOffset: number; behindMs: number }[] = [];
  /** The most that the wall clock has been ahead of the monotonic one. */
  private greatestLeadMs = -Infinity;
  private lastWallMs = Number.NaN;
  private startMs = Number.NaN;

  constructor(
    private readonly clock: Clock,
    private readonly log: Readonly<{ endOffset: number }>,
  ) {}

  /** The wall time, for the next records. Call it only after recovery. */
  stamp(): number {
    const wallMs = this.clock.nowMs();
    if (wallMs !== this.lastWallMs) this.noteStep(wallMs);
    return wallMs;
  }

  /** Below this place in the log, a younger record may seem older than the one before it. */
  get orderedFrom(): number {
    return this.steps[0]?.fromOffset ?? Infinity;
  }

  /** How long ago the log was written to at this place, or last in this stretch, given the wall time of that moment. */
  ageMs(stampMs: number, fromOffset: number, toOffset = fromOffset): number {
    const { steps } = this;
    const nowMs = this.stamp() + steps.at(-1)!.behindMs;
    // What was there at the start is no younger than the start, whatever its stamp says.
    if (toOffset < this.orderedFrom) return nowMs - Math.min(stampMs, this.startMs);
    let behindMs = 0;
    for (let at = steps.findLastIndex((step) => step.fromOffset <= toOffset); at >= 0; at--) {
      behindMs = Math.max(behindMs, steps[at]!.behindMs);
      if (steps[at]!.fromOffset <= fromOffset) break;
    }
    return nowMs - stampMs - behindMs;
  }

  private noteStep(wallMs: number): void {
    const { steps } = this;
    const leadMs = wallMs - this.clock.monotonicMs();
    this.lastWallMs = wallMs;
    this.greatestLeadMs = Math.max(this.greatestLeadMs, leadMs);
    const behindMs = Math.round(this.greatestLeadMs - leadMs);
    const last = steps.at(-1);
    if (last !== undefined && Math.abs(behindMs - last.behindMs) < LEAST_STEP_MS) return;
    if (last === undefined) this.startMs = wallMs;
    if (last?.fromOffset === this.log.endOffset) steps.pop();
    // Of two old neighbours, the one that makes records seem younger stands for both.
    else if (steps.length === MAX_STEPS)
      steps[0]!.behindMs = Math.max(steps[0]!.behindMs, steps.splice(1, 1)[0]!.behindMs);
    steps.push({ fromOffset: this.log.endOffset, behindMs });
  }
}
