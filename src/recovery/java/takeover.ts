import { quote } from "../../api/index.js";
import { isOursToIndex, type JournalEntry } from "../../catalog/index.js";
import type { RecordCursor } from "../../format/index.js";
import { type ConsumeQueue, loadFromFiles, readIndexHeader, SealedRanges } from "../../log/index.js";
import type { Parts } from "../context.js";
import type { Evidence } from "../evidence.js";
import { type Walk, walkLog } from "../log-walk.js";
import { listQueueIds, listTopicDirectories } from "../queue-directories.js";
import { hasAnchor, type StartPoint } from "../start-point.js";
import { findJavaCut, findJavaStartBelow } from "./java-cut.js";

/** Java's checkpoint can run ahead of its queue files by their flush interval of a minute. It allows 3 s itself. */
const CHECKPOINT_DOUBT_MS = 63_000;

type Beginning = { kind: "fence-java-leftovers"; topic: string; fence: number };

/**
 * Java's recovery puts each record at its queue's end, whatever its offset. So after it has revived a deleted topic, the
 * successor's messages follow the old ones, and neither the entries nor their count can be trusted.
 */
function isShifted(queue: ConsumeQueue, lastRecord: RecordCursor): boolean {
  if (!lastRecord.belongsInQueue || lastRecord.topic !== queue.topic) return false;
  const { queueOffset } = lastRecord;
  if (queueOffset < queue.minOffset || queueOffset >= queue.nextOffset) return true;
  return queue.entries.load(queueOffset).physicalOffset !== queue.lastRecordOffset;
}

/**
 * Starts from the files as Java left them. Java's deletions leave no fence, so its queues are the only evidence of
 * them: a topic begins at its first surviving entry, and that is made a fence so that a rebuild agrees.
 */
export class Takeover implements StartPoint {
  readonly walk: Walk;
  readonly queuesFrom: number;
  readonly projectFrom: number;
  /** By topic, where its first message is, if that still has its entry. */
  private readonly beginnings = new Map<string, number>();
  private readonly topicsWithQueues = new Set<string>();
  private readonly brokenTopics = new Set<string>();
  private readonly hiddenTopics = new Set<string>();
  /** Brings the fences down to where Java cut our log, if it did. */
  private readonly lowering: JournalEntry[] = [];

  constructor(
    private readonly parts: Parts<"disk" | "clock" | "logger" | "paths" | "log" | "index" | "catalog">,
    private readonly evidence: Evidence,
    private readonly warnings: string[],
  ) {
    const { state, lockWord, hasAbort } = evidence;
    const { log } = parts;
    const lastQueued = this.loadQueues();
    const cut = state && findJavaCut(log, state, lastQueued);
    log.trustSeals(new SealedRanges(state?.sealed));
    // Without our last record, Java may have cut the log in a way that leaves no other sign.
    const oursUpTo = cut?.offset ?? (state !== undefined && hasAnchor(log, state) ? state.endOffset : 0);
    log.trustSeals(new SealedRanges(log.sealed.between(0, oursUpTo)));
    const javaStart = cut?.offset ?? (state && findJavaStartBelow(log, state, this.highestDeletionFence()));
    if (javaStart !== undefined) this.lowerFences(javaStart);

    const limit = cut?.endOffset ?? Infinity;
    const flushedMs = evidence.javaCheckpoint?.logMs ?? 0;
    const syncedEnd = Math.max(lastQueued, oursUpTo, lockWord === "ours" ? evidence.syncedOffset : 0);
    this.walk = {
      from: (this.queuesFrom = this.findWalkStart(Math.min(lastQueued, cut?.offset ?? Infinity))),
      syncedEnd: Math.min(syncedEnd, limit),
      limit,
      mayResumeAt: ({ physicalOffset, storeTimestamp }) =>
        !hasAbort || lockWord === "ours" || physicalOffset < oursUpTo || storeTimestamp <= flushedMs,
    };
    this.projectFrom = this.loadIndex();
  }

  readonly admits = (record: RecordCursor, queue: ConsumeQueue | undefined): boolean => {
    const { topic, physicalOffset, queueOffset } = record;
    const { topics, topicConfigs, ledger } = this.parts.catalog;
    if (physicalOffset < ledger.of(topic).records) return true;
    // After an unclean stop, a first message may simply not have had its queue made yet.
    const mayBeUndispatched = this.evidence.hasAbort && physicalOffset >= (this.beginnings.get(topic) ?? 0);
    if (queue === undefined && queueOffset === 0 && mayBeUndispatched) return true;

    const isInUse = topicConfigs.configs.has(topic);
    const hasNoQueues = !this.topicsWithQueues.has(topic) && !topics.isSystem(topic);
    if (hasNoQueues && !(this.evidence.hasAbort && isInUse)) {
      if (isInUse) this.hiddenTopics.add(topic);
    } else if (physicalOffset >= (this.beginnings.get(topic) ?? 0)) this.brokenTopics.add(topic);
    return false;
  };

  whyRebuild(): string | undefined {
    const { state, lockWord } = this.evidence;
    if (state === undefined && lockWord === "ours") return "the checkpoint is lost";
    if (this.topicsWithQueues.size === 0) return this.parts.log.files.list().length > 0 ? "there were none" : undefined;
    const [topic] = this.brokenTopics;
    return topic && `those of ${quote(topic)} lack files or entries, or have them out of place`;
  }

  /**
   * A lost queue may have held its topic's first messages, which a fence at the first surviving entry would delete.
   * It shows in later records that have no queue. A rebuild reads the whole log anyway, so look for those everywhere.
   */
  async beforeRebuild(): Promise<void> {
    const { log } = this.parts;
    const { syncedEnd, limit = Infinity } = this.walk;
    // After an unclean stop, the newest records may simply not have had their queues made yet.
    const wholeLog = { from: log.keptFrom, syncedEnd, limit: this.evidence.hasAbort ? syncedEnd : limit };
    await walkLog(this.parts, wholeLog, { damage: [], scannedBytes: 0 }, (record, physicalOffset) => {
      if (!record.belongsInQueue || physicalOffset < (this.beginnings.get(record.topic) ?? Infinity)) return;
      if (log.findQueue(record.topic, record.queueId) === undefined) this.brokenTopics.add(record.topic);
    });
  }

  fences(endOffset: number): JournalEntry[] {
    const fenced = this.fenceLeftovers(endOffset);
    return [...this.lowering, ...fenced, ...this.liftSettings(fenced)];
  }

  private fenceLeftovers(endOffset: number): Beginning[] {
    const { topicConfigs, topics, ledger } = this.parts.catalog;
    if (this.topicsWithQueues.size === 0 || this.evidence.wasRebuilding || this.evidence.lockWord === "ours") return [];
    for (const topic of this.hiddenTopics) {
      this.warnings.push(
        `${quote(topic)} has records in the log and no queue. RocketMQ must have deleted them, so they stay deleted.`,
      );
    }
    return [...topicConfigs.configs.keys()].flatMap((topic): Beginning[] => {
      if (topics.isSystem(topic) || this.brokenTopics.has(topic) || !isOursToIndex(this.parts.catalog, topic))
        return [];
      const isEmptied = !this.topicsWithQueues.has(topic) && !this.evidence.hasAbort;
      const fence = Math.min(isEmptied ? endOffset : (this.beginnings.get(topic) ?? 0), endOffset);
      return fence > ledger.of(topic).reset ? [{ kind: "fence-java-leftovers", topic, fence }] : [];
    });
  }

  /** A topic's retention and protection end when Java deletes it. They must not pass to a successor of that name. */
  private liftSettings(fenced: Beginning[]): JournalEntry[] {
    const { state } = this.evidence;
    const { ledger, topicConfigs } = this.parts.catalog;
    if (state === undefined) return [];
    const hadQueues = new Set(state.topics.filter(([, queues]) => queues > 0).map(([name]) => name));
    const begunSince = new Set(fenced.filter(({ fence }) => fence >= state.endOffset).map(({ topic }) => topic));
    const wasDeleted = (topic: string): boolean =>
      hadQueues.has(topic) &&
      ledger.of(topic).resetSeq <= state.journalSeq &&
      (begunSince.has(topic) || !(topicConfigs.configs.has(topic) || this.topicsWithQueues.has(topic)));
    const isWritten = (topic: string): boolean =>
      this.parts.log.queuesOf(topic).some((queue) => queue.lastRecordOffset >= state.endOffset);
    // RocketMQ knows of no grace time, and what it has acknowledged must not go with one.
    const inUseAgain = [...ledger.hidden].filter((topic) => wasDeleted(topic) || isWritten(topic));
    const restores = inUseAgain.map((topic): JournalEntry => {
      this.warnings.push(`RocketMQ has written to ${quote(topic)} or deleted it, so its grace time is called off.`);
      return { kind: "grace", topic };
    });
    const names = ledger.namesWhere(
      (topic) => topic.protected === true || (topic.retentionMs ?? topic.idleMs) !== undefined,
    );
    const lifts = names.filter(wasDeleted).map((topic): JournalEntry => {
      this.warnings.push(
        `RocketMQ has deleted ${quote(topic)}, so its retention, idle time and protection no longer apply.`,
      );
      return { kind: "settings", topic, protected: false };
    });
    return [...restores, ...lifts];
  }

  /** Not the fences of a takeover that was cut short, which rightly lie over Java's records and leave copies alone. */
  private highestDeletionFence(): number {
    const { ledger } = this.parts.catalog;
    return ledger.namesWhere(() => true).reduce((highest, name) => Math.max(highest, ledger.of(name).copies), 0);
  }

  /** Our fences above Java's cut would lie over its new records. */
  private lowerFences(cutOffset: number): void {
    this.warnings.push(`RocketMQ has cut the log at offset ${cutOffset}, and written over the messages from there on.`);
    this.lowering.push({ kind: "lower", fence: cutOffset });
    // The walk reads the fences, so this cannot wait for the commit.
    this.parts.catalog.assume(this.lowering);
  }

  /** Returns the place of the newest record that has a queue entry. */
  private loadQueues(): number {
    const { disk, paths, log, catalog } = this.parts;
    const scanner = log.scan(0);
    let lastQueued = log.keptFrom;
    for (const topic of listTopicDirectories(this.parts, paths.queues)) {
      let first: ConsumeQueue | undefined;
      for (const queueId of listQueueIds(disk, `${paths.queues}/${topic}`)) {
        const queue = log.queueFor(topic, queueId);
        this.topicsWithQueues.add(topic);
        const isWhole = loadFromFiles(queue, scanner);
        // Nothing has expired yet, so the queue's first files can only be lost.
        const lacksStart =
          log.keptFrom === 0 &&
          catalog.ledger.of(topic).records === 0 &&
          queue.minOffset > 0 &&
          queue.entries.firstInFileOf(queue.minOffset) === queue.minOffset;
        const lastRecord = !queue.isEmpty && scanner.isRecordAt(queue.lastRecordOffset) ? scanner.record : undefined;
        if (!isWhole || lacksStart || (lastRecord !== undefined && isShifted(queue, lastRecord))) {
          this.brokenTopics.add(topic);
          queue.restartAt(0);
        }
        if (queue.isEmpty) continue;
        if (first === undefined || queue.firstRecordOffset < first.firstRecordOffset) first = queue;
        lastQueued = Math.max(lastQueued, queue.lastRecordOffset);
      }
      if (first?.minOffset === 0) this.beginnings.set(topic, first.firstRecordOffset);
    }
    return lastQueued;
  }

  /** The start of the newest file that is known to have been on disk, and to have had its queue entries there. */
  private findWalkStart(lastQueued: number): number {
    const { log } = this.parts;
    const { hasAbort, javaCheckpoint } = this.evidence;
    const trustedMs = hasAbort
      ? Math.min(javaCheckpoint?.logMs ?? 0, javaCheckpoint?.queuesMs ?? 0) - CHECKPOINT_DOUBT_MS
      : Infinity;
    const scanner = log.scan(0);
    const isTrusted = (base: number): boolean =>
      base <= lastQueued && scanner.isRecordAt(base) && scanner.record.storeTimestamp <= trustedMs;
    return log.files.list().findLast(isTrusted) ?? log.keptFrom;
  }

  /** Returns the place in the log from which the index must be filled in. */
  private loadIndex(): number {
    const { index, log, disk } = this.parts;
    const { hasAbort, state } = this.evidence;
    const names = index.list();
    if (!names.every((name) => index.hasWholeFile(name))) {
      this.warnings.push(
        "The key index is rebuilt, since its files are not the size that indexSlots and indexEntries give.",
      );
      return log.keptFrom;
    }
    // After a crash of ours, Java drops the newest index file and fills in only part of what was in it.
    if (state !== undefined && state.closed === undefined) return log.keptFrom;
    const files = (hasAbort ? names.slice(0, -1) : names)
      .map((name) => ({ name, header: readIndexHeader(disk, `${index.directory}/${name}`) }))
      .filter(({ header }) => header.nextEntry > 1);
    const lastIndexed = files.at(-1)?.header.lastPhysicalOffset;
    if (lastIndexed === undefined || files.some(({ header }) => header.nextEntry > index.geometry.entries))
      return log.keptFrom;
    index.restore(files, 0);
    return hasAbort ? Math.max(lastIndexed, log.keptFrom) : Infinity;
  }
}
