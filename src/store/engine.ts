import { errorMessage, type StoreStats } from "../api/index.js";
import { TopicAdmin } from "../catalog/index.js";
import { Consumers, DelayedDelivery } from "../delivery/index.js";
import { Inventory } from "../inspection/index.js";
import { Appender, Lookup, Reading } from "../messages/index.js";
import { allFinished, toStoreError } from "../os/index.js";
import type { StoreLock } from "../recovery/index.js";
import { Deletion, DeletionFinisher, Eraser, Purge, Retention, Trimmer } from "../removal/index.js";
import type { Core } from "./core.js";
import { Housekeeping } from "./housekeeping.js";
import { WriterFollower } from "./writer-follower.js";

/** The services of an open store, and the order in which they start and stop. */
export class Engine {
  readonly appender: Appender;
  readonly reading: Reading;
  readonly lookup: Lookup;
  readonly consumers: Consumers;
  readonly inventory: Inventory;
  readonly admin: TopicAdmin;
  readonly deletion: Deletion;
  readonly purge: Purge;
  readonly trimmer: Trimmer;
  readonly eraser: Eraser;
  private readonly finisher: DeletionFinisher;
  private readonly delivery: DelayedDelivery;
  private readonly housekeeping: Housekeeping;
  private readonly follower: WriterFollower | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    readonly core: Core,
    private readonly lock: StoreLock | undefined,
  ) {
    const appender = (this.appender = new Appender(core));
    const reading = (this.reading = new Reading(core));
    const trimmer = (this.trimmer = new Trimmer(core));
    const eraser = (this.eraser = new Eraser(core, trimmer));
    const finisher = (this.finisher = new DeletionFinisher(core));
    const deletion = (this.deletion = new Deletion(core, finisher, eraser));
    this.lookup = new Lookup(core);
    this.consumers = new Consumers(core, reading);
    this.inventory = new Inventory(core, reading);
    this.admin = new TopicAdmin(core, deletion);
    this.purge = new Purge(core, { deletion, eraser, trimmer });
    this.delivery = new DelayedDelivery(core, reading.reader, appender);
    this.housekeeping = new Housekeeping(core, new Retention(core, reading, trimmer));
    this.follower = lock ? undefined : new WriterFollower(core, (names) => void finisher.resume(names));
  }

  async start(unfinishedDeletions: readonly string[]): Promise<void> {
    const { topicConfigs, topics, settings, log, reserve } = this.core;
    await this.finisher.resume(unfinishedDeletions);
    for (const config of topicConfigs.configs.values()) topics.publish(config);
    if (settings.readOnly) return;
    reserve.refill();
    // Housekeeping tries again, and reports a failure.
    await reserve.sync().catch(() => {});
    // The last run may have stopped between raising the log's start and removing the files below it.
    if ((log.files.list()[0] ?? Infinity) < log.minOffset) this.trimmer.dropLogBelow(log.minOffset).catch(() => {});
    else this.core.journal.logMinOffset = log.minOffset;
    this.eraser.start(true);
    this.housekeeping.start();
    if (settings.background) this.delivery.start();
  }

  /** Every call that only looks goes through here. */
  look<T>(look: (engine: this) => T): T {
    this.core.health.checkOpen();
    try {
      return this.follower === undefined ? look(this) : this.follower.whenCaughtUp(() => look(this));
    } catch (error) {
      throw toStoreError(error, this.core.settings.root);
    }
  }

  /** Every call that changes something goes through here, but for an append. `change` begins before this returns. */
  async change<T>(change: (engine: this) => Promise<T>): Promise<T> {
    this.core.health.checkWritable();
    try {
      return await change(this);
    } catch (error) {
      throw toStoreError(error, this.core.settings.root);
    }
  }

  async reclaimed(): Promise<void> {
    await this.core.changes.idle();
    await this.finisher.finished();
    await this.core.reclaimer.idle();
    await this.eraser.idle();
    await this.trimmer.idle();
  }

  stats(): StoreStats {
    const { pool, reclaimer, topics, log, disk, settings, health, reserve } = this.core;
    const { minOffset, endOffset, durableOffset, files } = log;
    const { appendedMessages, appendedBytes, isDiskFull } = this.appender;
    const fileCount = Math.ceil((endOffset - minOffset) / files.fileSizeBytes);
    const writerHealth = health.failure ? "failed" : isDiskFull || reserve.isShort ? "disk-full" : "ok";
    return {
      mappedFiles: pool.mappedFiles,
      mappedBytes: pool.mappedBytes,
      pendingReclaimBytes: this.finisher.unfinishedBytes + reclaimer.pendingBytes,
      reclaimError: this.finisher.finishError ?? [...pool.stuckRemovals.values()][0],
      topics: topics.list().length,
      queues: [...log.topicQueueTable.values()].reduce((sum, queues) => sum + queues.size, 0),
      commitLog: {
        minOffset,
        maxOffset: endOffset,
        durableOffset,
        files: fileCount,
        fileSizeBytes: files.fileSizeBytes,
      },
      appendedMessages,
      appendedBytes,
      damagedReads: this.reading.reader.damagedReads,
      erasure: this.eraser.stats,
      disk: disk.space(settings.root),
      health: settings.readOnly ? "read-only" : writerHealth,
    };
  }

  close(): Promise<void> {
    return (this.closing ??= this.stop(true));
  }

  /** Lets go of everything after a start that failed. The next start finds an unclean stop. */
  abandon(): Promise<void> {
    return (this.closing ??= this.stop(false));
  }

  private async stop(isOrderly: boolean): Promise<void> {
    const { health, watchers, changes, checkpointer } = this.core;
    health.close();
    watchers.notifyAll();
    this.appender.stop();
    try {
      await Promise.allSettled([this.housekeeping.stop(), this.delivery.stopped(), changes.idle()]);
      await Promise.allSettled([this.eraser.idle(), this.trimmer.idle()]);
      await Promise.allSettled([changes.idle(), checkpointer.idle()]);
      if (isOrderly && this.lock !== undefined) await this.saveAll(this.lock);
    } finally {
      this.finisher.abandon(health.signal.reason);
      await this.release();
    }
  }

  private async saveAll(lock: StoreLock): Promise<void> {
    const { health, flusher, tables, journal, checkpointer, disk, paths, logger, settings, log } = this.core;
    // Leaving the stop unclean makes the next start look at everything.
    if (health.failure !== undefined) {
      // With async flush, nobody may have heard yet that appends which were acknowledged are not on the disk.
      if (settings.flush === "async" && log.durableOffset < log.endOffset) throw health.failure;
      return;
    }
    await flusher.sync();
    await this.finisher.tryToFinish();
    await allFinished(tables.map((table) => table.persist()));
    try {
      await journal.maintain();
      await checkpointer.save(true);
      // Invariant: `abort` goes only when every queue is whole and synced. Without it, Java repairs nothing.
      await disk.unlink(paths.abort);
      await lock.write("java");
    } catch (error) {
      logger.warn({ error: errorMessage(error) }, "All data is saved, but the next start will have to recover");
    }
  }

  private async release(): Promise<void> {
    const { flusher, reclaimer, log, index, syncedMark } = this.core;
    await flusher.idle();
    await reclaimer.finishNow();
    log.writer.release();
    const streams = [log.files];
    for (const queue of log.allQueues()) queue.addStreamsInUse(streams);
    for (const files of streams) await files.shutdown(0);
    await index.unmap();
    syncedMark.close();
    this.lock?.release();
  }
}
