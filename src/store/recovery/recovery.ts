import { relative } from "node:path";
import { JettisonError, quote } from "../../errors.js";
import { writeDurably } from "../../os/replace-file.js";
import type { ConfigManager, TableLoad } from "../../topics/config-manager.js";
import { fingerprint } from "../checkpoint/java-checkpoint.js";
import type { Core } from "../core.js";
import { highestFence, type JournalEntry } from "../journal/ledger.js";
import { salvageFile } from "../salvage.js";
import type { StoreLock } from "../store-lock.js";
import type { RecoveryReport } from "../types.js";
import type { Evidence } from "./evidence.js";
import { cutTail, dirtyAgain, findTornRanges } from "./log-tail.js";
import { type LogEnd, walkLog } from "./log-walk.js";
import { discardQueues, markRebuilding, removeUnusedIndexFiles, restoreNextOffsets } from "./rebuild.js";
import * as Reconcile from "./reconcile.js";
import { redoErasure } from "./redo-erasure.js";
import { Replay, type ReplayPlan } from "./replay.js";
import { removeStaleQueueFiles } from "./stale-files.js";
import { type StartPoint, startFromCheckpoint } from "./start-point.js";
import { storeDirectories, syncDirectories } from "./store-directory.js";
import { Takeover } from "./takeover.js";

/** What `store repair` and `store verify` may ask for beyond an ordinary start. */
export interface RecoveryOptions {
  rebuild?: boolean;
  acceptJournalLoss?: boolean;
}

/**
 * Brings a store from whatever the last run left to a state that is whole and durable. Every step can be cut short
 * and repeated. Without a lock the store is read-only, and the same steps change only memory.
 */
export class Recovery {
  readonly report: RecoveryReport;
  /** Deletions that the caller has to finish. */
  unfinishedDeletions: string[] = [];
  readonly tableLoads: Map<ConfigManager, TableLoad>;
  /** For `store verify`: below this, a missing queue entry is a fault. */
  queuesSyncedEnd = Infinity;
  whyRebuilt: string | undefined;
  /** How much shorter the log is than it was known to be. */
  lostEndBytes = 0;
  private readonly isTakeover: boolean;
  /** Files may hold what the log does not. */
  private isDirty: boolean;

  constructor(
    private readonly core: Core,
    private readonly evidence: Evidence,
    private readonly lock: StoreLock | undefined,
    private readonly options: RecoveryOptions & { isNew: boolean },
  ) {
    const { state, lockWord, hasAbort } = evidence;
    const warnings: string[] = [];
    this.tableLoads = Reconcile.loadTables(core, warnings);
    this.isTakeover = evidence.showsJava || (lockWord !== "ours" && this.hasChangedSinceClose());
    const isUnclean = hasAbort || lockWord === "ours" || (!this.isTakeover && state?.closed === undefined);
    this.isDirty = isUnclean || this.isTakeover;
    this.report = {
      lastStop: options.isNew ? "new" : isUnclean ? "unclean" : "clean",
      takenOver: this.isTakeover && lockWord !== "ours" && core.log.files.list().length > 0,
      ...{ scannedBytes: 0, replayedMessages: 0, tornTail: undefined, damage: [] },
      ...{ rebuiltQueues: false, rebuiltIndex: false, finishedDeletions: [], restoredTopics: [], pulledBackOffsets: 0 },
      warnings,
      durationMs: 0,
    };
  }

  async run(): Promise<void> {
    const { core, evidence, lock, report } = this;
    const { log } = core;
    this.checkOwnFiles();
    if (lock) await this.prepare();
    const firstFile = log.files.list()[0] ?? 0;
    log.minOffset = this.isTakeover ? firstFile : Math.max(firstFile, evidence.state!.minOffset);
    const start = this.isTakeover
      ? new Takeover(core, evidence, report.warnings)
      : startFromCheckpoint(core, evidence.state!, evidence.syncedOffset);
    const mustRebuildAll = this.options.rebuild === true || evidence.wasRebuilding;
    if (mustRebuildAll) core.index.load([]);
    const indexFrom = mustRebuildAll ? log.minOffset : start.indexFrom;
    if (lock) await this.prepareIndex();
    else core.index.unindexedFrom = indexFrom;

    // The walk from the start point finds the log's end. What needs more of the log than that gets a second walk.
    const defersIndex = indexFrom < start.walk.from;
    if (lock && defersIndex) await markRebuilding(core);
    const replaysQueues = !mustRebuildAll && start.whyRebuild() === undefined;
    const end = await this.replay(start, {
      queuesFrom: replaysQueues ? start.queuesFrom : Infinity,
      indexFrom: lock && !defersIndex ? indexFrom : Infinity,
      ...(start.admits && { admits: start.admits }),
    });
    await this.settleEnd(start, end);

    if (report.lastStop === "unclean") this.queuesSyncedEnd = start.queuesFrom;

    // The index is in the log's order, which entries for records that were cut would break.
    const isIndexAhead = core.index.files.some(
      ({ header }) => header.nextEntry > 1 && header.lastPhysicalOffset >= log.endOffset,
    );
    if (isIndexAhead) await this.dropIndex();
    const laterIndexFrom = isIndexAhead ? log.minOffset : defersIndex ? indexFrom : Infinity;
    const whyRebuild = mustRebuildAll ? "a rebuild was asked for, or was cut short" : start.whyRebuild();
    if (whyRebuild !== undefined || (lock && laterIndexFrom < Infinity)) await this.rebuild(whyRebuild, laterIndexFrom);
    report.rebuiltIndex =
      Math.min(indexFrom, laterIndexFrom) === log.minOffset &&
      (lock ? core.index.files.length > 0 : log.endOffset > log.minOffset) &&
      (isIndexAhead || indexFrom !== evidence.state?.endOffset);
    this.reconcile();
    if (lock) await this.makeDurable(lock);
  }

  /** A store that Java only started and stopped may show it in nothing but these. */
  private hasChangedSinceClose(): boolean {
    const { state } = this.evidence;
    const { topicConfigs, log } = this.core;
    if (state?.closed === undefined) return false;
    const isTableSound = this.tableLoads.get(topicConfigs)!.source === "main";
    if (isTableSound && fingerprint(topicConfigs.dataVersion.fields) !== state.closed.dataVersion) return true;
    return log.scan(state.endOffset).next();
  }

  private checkOwnFiles(): void {
    const { journal, damagedStateFiles } = this.evidence;
    const { root } = this.core.settings;
    for (const path of damagedStateFiles) this.report.warnings.push(`${relative(root, path)} is damaged.`);
    for (const { path, offset } of journal.damaged) {
      this.report.warnings.push(`${relative(root, path)} has a torn or damaged line at byte ${offset}.`);
    }
    if (journal.lostSeq === undefined || this.options.acceptJournalLoss) return;
    throw new JettisonError(
      "STORE_CORRUPT",
      `Both copies of ${quote(this.core.paths.journal)} have lost change ${journal.lostSeq}, so deleted messages could ` +
        `come back. Restore the file, or run "jettison store repair" and delete again whatever returns.`,
    );
  }

  private async prepare(): Promise<void> {
    const { core, evidence } = this;
    const { disk, settings, paths } = core;
    // A killed process leaves names that can be seen and are not durable. We are about to rely on them.
    if (this.isDirty) await syncDirectories(disk, [settings.root, ...storeDirectories(settings, paths)]);
    if (this.report.takenOver) await disk.syncFileSystem?.(paths.commitLog);
    const damagedTables = [...this.tableLoads.values()].flatMap(({ damaged }) => damaged);
    for (const { path } of [
      ...damagedTables,
      ...(evidence.journal.lostSeq === undefined ? [] : evidence.journal.damaged),
    ]) {
      const copy = await core.reserve.lend(() => salvageFile(core, path));
      this.report.warnings.push(`A copy of ${relative(settings.root, path)} is kept as ${copy}.`);
    }
    await core.journal.maintain();
    await redoErasure(core, this.isTakeover);
  }

  private async prepareIndex(): Promise<void> {
    const { index } = this.core;
    await removeUnusedIndexFiles(this.core);
    const newest = index.files.at(-1);
    if (this.isDirty && newest !== undefined && newest.freeEntries > 0) newest.relink();
  }

  private async dropIndex(): Promise<void> {
    const { index, log } = this.core;
    if (this.lock) await markRebuilding(this.core);
    await index.unmap();
    index.load([]);
    if (this.lock) await removeUnusedIndexFiles(this.core);
    else index.unindexedFrom = log.minOffset;
  }

  private async replay({ walk }: Pick<StartPoint, "walk">, plan: ReplayPlan): Promise<LogEnd> {
    const replay = new Replay(this.core, plan);
    const end = await walkLog(this.core, walk, this.report, (record, physicalOffset) =>
      replay.visit(record, physicalOffset),
    );
    this.report.replayedMessages += replay.replayedMessages;
    if (replay.misnumbered.length > 0) {
      const { length, 0: first } = replay.misnumbered;
      this.report.warnings.push(
        `Records left out for a queue offset that cannot be right: ${length}, from log offset ${first}.`,
      );
    }
    return end;
  }

  private async settleEnd(start: StartPoint, end: LogEnd): Promise<void> {
    const { core, report, lock } = this;
    const { log, ledger, journal, disk, paths } = core;
    const { endOffset } = end;
    const syncedEnd = this.isTakeover ? start.walk.from : start.walk.syncedEnd;
    Object.assign(log, {
      endOffset,
      lastRecordOffset: end.lastRecordOffset,
      lastStoreTimestamp: end.lastStoreTimestamp,
    });
    log.durableOffset = lock ? Math.min(syncedEnd, endOffset) : endOffset;
    log.sealed.openAt(endOffset);
    if (endOffset < start.walk.syncedEnd && !this.isTakeover) {
      this.isDirty = true;
      this.lostEndBytes = start.walk.syncedEnd - endOffset;
      report.warnings.push(
        `The log was synced up to offset ${start.walk.syncedEnd}, and is damaged or missing from ${endOffset} on.`,
      );
    }
    const torn = this.isDirty ? findTornRanges(core, end) : [];
    const tornBytes = torn.reduce((sum, [from, to]) => sum + to - from, 0);
    if (tornBytes > 0) report.tornTail = { physicalOffset: torn[0]![0], bytes: tornBytes, savedAs: undefined };

    const entries: JournalEntry[] = start.fences(endOffset);
    // Invariant: no fence is beyond the log's end when writes begin. The records written there would be born dead.
    if (ledger.namesWhere((topic) => highestFence(topic) > endOffset).length > 0)
      entries.push({ kind: "lower", fence: endOffset });
    if (lock === undefined) return ledger.apply(ledger.seq, entries);

    if (this.isDirty) await cutTail(core, torn, report);
    if (!this.isTakeover) dirtyAgain(core, log.durableOffset);
    await core.flusher.sync();
    if (this.isDirty) await core.reserve.lend(() => core.syncedMark.reset(endOffset));
    if (entries.length > 0) await journal.commit(entries);
    await core.reserve.lend(() => writeDurably(disk, paths.abort, Buffer.from(String(process.pid))));
    await disk.syncDirectory(core.settings.root);
  }

  private async rebuild(whyQueues: string | undefined, indexFrom: number): Promise<void> {
    const { core, report, lock } = this;
    const { minOffset, endOffset } = core.log;
    if (lock) await markRebuilding(core);
    const queuesFrom = whyQueues === undefined ? Infinity : minOffset;
    const nextOffsets = whyQueues === undefined ? [] : await discardQueues(core);
    const walk = { from: Math.min(queuesFrom, indexFrom), syncedEnd: endOffset, limit: endOffset };
    await this.replay({ walk }, { queuesFrom, indexFrom: lock ? indexFrom : Infinity });
    restoreNextOffsets(core, nextOffsets);
    if (whyQueues === undefined || endOffset === minOffset) return;
    this.isDirty = report.rebuiltQueues = true;
    this.whyRebuilt = whyQueues;
    report.warnings.push(`The queues were rebuilt from the log, because ${whyQueues}.`);
  }

  private reconcile(): void {
    const { core, report } = this;
    const { log, topicConfigs } = core;
    for (const [topic, queues] of log.topicQueueTable) {
      const floor = core.floorOf(topic);
      for (const queue of queues.values()) {
        if (queue.lastRecordOffset >= log.endOffset) queue.rewindTo(queue.offsetFrom(log.endOffset));
        queue.dropBelow(floor);
      }
    }
    const { toFinish, survivors } = Reconcile.sortUnfinishedDeletions(core);
    if (survivors.length > 0 && this.lock) core.journal.markDone(survivors);
    for (const name of survivors)
      report.warnings.push(`${quote(name)} was written to after its deletion, and keeps those messages.`);
    this.unfinishedDeletions = report.finishedDeletions = toFinish;
    Reconcile.dropRevivedQueues(core);
    if (this.tableLoads.get(topicConfigs)!.source !== "main") Reconcile.restoreTopicTable(core, report);
    report.pulledBackOffsets = Reconcile.pullBackOffsets(core);
  }

  private async makeDurable(lock: StoreLock): Promise<void> {
    const { core } = this;
    for (const table of core.tables) await table.persist();
    // Our word says that the checkpoint describes the files. After Java, that is so only once there is a new one.
    if (!this.isTakeover) await lock.write("ours");
    await core.checkpointer.save();
    // The last checkpoint may have counted on entries that are about to be cleared.
    if (this.isDirty) await removeStaleQueueFiles(core);
    if (this.isTakeover) await core.reserve.lend(() => lock.write("ours"));
    await core.disk.unlink(core.paths.rebuilding);
  }
}
