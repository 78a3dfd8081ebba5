// A consumer keeps its position in its own memory, and nothing in a read or a commit says which life of a topic the
// position belongs to. So when a topic is deleted, or a group's offsets are moved, its consumers are displaced: until
// one reads at the place where its group starts, it is only sent there, and what it commits is refused.

const DISPLACED = -1;

/** How far one consumer has been served in one topic, for one group. */
export class ReadPosition {
  /** By queue: the highest offset that the client can honestly commit, or DISPLACED. */
  private readonly limits = new Map<number, number>();
  private otherLimits = Infinity;
  /** By queue: where its next pull will be. */
  readonly pullOffsets = new Map<number, number>();
  /** Set with each pull of a consumer that wants to hear when what it holds is out of date. */
  private onOutdated: (() => void) | undefined;

  /** `tell` is called once at most: the consumer then drops all that it holds, and asks again with its next pull. */
  whenOutdated(tell: () => void): void {
    this.onOutdated = tell;
  }

  outdate(): void {
    const tell = this.onOutdated;
    this.onOutdated = undefined;
    tell?.();
  }

  displace(queueIds?: Iterable<number>): void {
    this.outdate();
    this.pullOffsets.clear();
    if (queueIds === undefined) {
      this.limits.clear();
      this.otherLimits = DISPLACED;
    }
    for (const queueId of queueIds ?? []) this.limits.set(queueId, DISPLACED);
  }

  isDisplaced(queueId: number): boolean {
    return this.limitOf(queueId) === DISPLACED;
  }

  /** Records a pull that was answered, which ends a displacement. */
  served(queueId: number, nextOffset: number): void {
    this.pullOffsets.set(queueId, nextOffset);
    if (nextOffset > this.limitOf(queueId)) this.limits.set(queueId, nextOffset);
  }

  /** A lite pull consumer goes on committing its old position for a while after its pulls have moved. */
  hasReached(queueId: number, offset: number): boolean {
    return offset <= this.limitOf(queueId);
  }

  private limitOf(queueId: number): number {
    return this.limits.get(queueId) ?? this.otherLimits;
  }
}
