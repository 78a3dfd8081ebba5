import type { Core } from "../core.js";
import { readJournal } from "./journal-reader.js";

/** Lets a read-only store see the deletions and purges that the writer makes after it was opened. */
export class JournalFollower {
  private seenStamp = "";

  constructor(
    private readonly core: Core,
    private readonly forget: (topics: string[]) => void,
  ) {}

  /** Costs one `stat` if nothing has changed. */
  catchUp(): void {
    const { disk, paths, ledger } = this.core;
    const status = disk.stat(paths.journal);
    const stamp = `${status?.sizeBytes} ${status?.modifiedMs}`;
    if (stamp === this.seenStamp) return;
    const newer = readJournal(disk, paths.journal, 0).ledger;
    this.seenStamp = stamp;
    if (newer.seq <= ledger.seq) return;
    this.core.journal.ledger = newer;
    this.forget(newer.namesWhere((topic) => topic.resetSeq > ledger.seq));
  }
}
