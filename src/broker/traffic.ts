import type { Clock } from "../os/index.js";
import { entryOf } from "./maps.js";

/** A running total, with the rate that `mqadmin` shows. */
export class Tally {
  total = 0;
  /** Between the last two samples. */
  perSecond = 0;
  /** The total at the start of today and of yesterday. */
  atMidnights: [today: number, yesterday: number] = [0, 0];
  private sampledTotal = 0;

  sample(elapsedMs: number, isNewDay: boolean): void {
    this.perSecond = ((this.total - this.sampledTotal) * 1000) / elapsedMs;
    this.sampledTotal = this.total;
    if (isNewDay) this.atMidnights = [this.total, this.atMidnights[0]];
  }
}

/** Counts messages since the broker started. */
export class Traffic {
  readonly startedAtMs: number;
  readonly received = new Tally();
  readonly delivered = new Tally();
  readonly deliveredByGroup = new Map<string, Tally>();
  deletedTopics = 0;

  private sampledAtMs: number;
  private day: number;

  constructor(private readonly clock: Clock) {
    this.startedAtMs = clock.nowMs();
    this.sampledAtMs = clock.monotonicMs();
    this.day = new Date(this.startedAtMs).getDate();
  }

  countReceived(messages: number): void {
    this.received.total += messages;
  }

  countDelivery(group: string, messages: number): void {
    this.delivered.total += messages;
    entryOf(this.deliveredByGroup, group, () => new Tally()).total += messages;
  }

  sample(): void {
    const nowMs = this.clock.monotonicMs();
    const day = new Date(this.clock.nowMs()).getDate();
    for (const tally of [this.received, this.delivered, ...this.deliveredByGroup.values()]) {
      tally.sample(Math.max(1, nowMs - this.sampledAtMs), day !== this.day);
    }
    this.sampledAtMs = nowMs;
    this.day = day;
  }
}
