import type { RecordCursor } from "../format/index.js";

export type Range = [start: number, end: number];

/**
 * The stretches of the log that Jettison wrote. There a record must carry a good seal, since a tear can take the seal
 * itself. Elsewhere a seal means nothing: Java copies stale ones along with a message's other properties.
 */
export class SealedRanges {
  /** In order. The last one ends at Infinity while we are the log's writer. */
  constructor(private ranges: Range[] = []) {}

  contains(physicalOffset: number): boolean {
    for (let index = this.ranges.length - 1; index >= 0; index--) {
      const range = this.ranges[index]!;
      if (physicalOffset >= range[0]) return physicalOffset < range[1];
    }
    return false;
  }

  /** True if the record under the cursor is whole, and belongs at this place in the log. */
  isSound(record: RecordCursor, physicalOffset: number): boolean {
    if (record.physicalOffset !== physicalOffset) return false;
    return this.contains(physicalOffset) ? record.sealHolds() : record.bodyCrcHolds();
  }

  /** Everything from here on is ours. */
  openAt(physicalOffset: number): void {
    this.ranges = this.between(0, physicalOffset);
    const last = this.ranges.at(-1);
    if (last?.[1] === physicalOffset) last[1] = Infinity;
    else this.ranges.push([physicalOffset, Infinity]);
  }

  between(start: number, end: number): Range[] {
    return this.ranges
      .map(([from, to]): Range => [Math.max(from, start), Math.min(to, end)])
      .filter(([from, to]) => from < to);
  }
}
