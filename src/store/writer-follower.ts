import { errorCode } from "../api/index.js";
import { readJournal } from "../catalog/index.js";
import { QUEUE_ENTRY_BYTES } from "../format/index.js";
import type { Core } from "./core.js";

/** Lets a read-only store keep up with what the writer deletes, purges and expires after it was opened. */
export class WriterFollower {
  private seenStamp = "";

  constructor(
    private readonly core: Core,
    private readonly forget: (topics: string[]) => void,
  ) {}

  /** Costs two calls of `stat` if nothing has changed. */
  whenCaughtUp<T>(look: () => T): T {
    try {
      this.catchUp();
      return look();
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error;
      this.catchUp();
      this.skipRemovedQueueFiles();
      return look();
    }
  }

  private catchUp(): void {
    const { disk, paths, ledger, log, index } = this.core;
    if (log.minOffset < log.endOffset && disk.stat(log.files.pathOf(log.minOffset)) === undefined) {
      log.minOffset = Math.min(log.files.list()[0] ?? Infinity, log.endOffset);
      index.detachBelow(log.minOffset);
    }
    const status = disk.stat(paths.journal);
    const stamp = `${status?.sizeBytes} ${status?.modifiedMs}`;
    if (stamp === this.seenStamp) return;
    const newer = readJournal(disk, paths.journal, 0).ledger;
    this.seenStamp = stamp;
    if (newer.seq <= ledger.seq) return;
    this.core.journal.ledger = newer;
    this.forget(newer.namesWhere((topic) => topic.resetSeq > ledger.seq));
  }

  private skipRemovedQueueFiles(): void {
    for (const queue of this.core.log.allQueues()) {
      const firstOffset = (queue.entries.files.list()[0] ?? 0) / QUEUE_ENTRY_BYTES;
      if (firstOffset <= queue.minOffset) continue;
      queue.minOffset = Math.min(firstOffset, queue.nextOffset);
      if (!queue.isEmpty) queue.firstRecordOffset = queue.entries.load(queue.minOffset).physicalOffset;
    }
  }
}
