import { errorCode } from "../api/index.js";
import type { Catalog } from "../catalog/index.js";
import { type CommitLog, type Environment, skipRemovedFiles, type Trash } from "../log/index.js";
import { stampOf } from "../os/index.js";

/** The writer can overtake a look more than once, but a file that stays missing is damage. */
const MAX_ATTEMPTS = 5;

/** Lets a read-only store keep up with what the writer deletes, purges and expires after it was opened. */
export class WriterFollower {
  private seenStamp = "";

  constructor(
    private readonly env: Pick<Environment, "disk" | "paths" | "health">,
    private readonly log: CommitLog,
    private readonly catalog: Pick<Catalog, "readJournalAgain" | "forgetTopic" | "topicConfigs">,
    private readonly trash: Pick<Trash, "destroy">,
  ) {}

  start(unfinishedDeletions: readonly string[]): void {
    this.forget(unfinishedDeletions);
    this.env.health.wrapLooks((look) => this.whenCaughtUp(look));
  }

  /** Costs two calls of `stat` if nothing has changed. */
  private whenCaughtUp<T>(look: () => T): T {
    for (let attempt = 1; ; attempt++) {
      try {
        this.catchUp();
        if (attempt > 1) for (const queue of this.log.allQueues()) skipRemovedFiles(queue);
        return look();
      } catch (error) {
        if (errorCode(error) !== "ENOENT" || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }

  private catchUp(): void {
    const { log } = this;
    const { disk, paths } = this.env;
    if (log.keptFrom < log.endOffset && disk.stat(log.files.pathOf(log.keptFrom)) === undefined) {
      log.startAt(Math.min(log.files.list()[0] ?? Infinity, log.endOffset));
    }
    const stamp = stampOf(disk.stat(paths.journal));
    if (stamp === this.seenStamp) return;
    this.forget(this.catalog.readJournalAgain());
    this.seenStamp = stamp;
  }

  /** A deletion in memory alone. Nothing is moved into the trash, so the files are only unmapped. */
  private forget(names: readonly string[]): void {
    for (const name of names) {
      this.catalog.forgetTopic(name);
      this.catalog.topicConfigs.removeInMemory(name);
      void this.trash.destroy(this.log.removeQueueFromTopicQueueTable(name));
    }
  }
}
