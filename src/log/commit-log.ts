import { encodeRecord, type RecordDraft, type Region } from "../format/index.js";
import type { MappedFile, MappedFileQueue } from "../mapped/index.js";
import { ConsumeQueue, type QueueEnvironment } from "./consume-queue.js";
import { LogScanner } from "./log-scanner.js";
import { LogWriter } from "./log-writer.js";
import { SealedRanges } from "./sealed-ranges.js";

/** The records of all topics, in the order in which they were stored. */
export class CommitLog {
  minOffset = 0;
  endOffset = 0;
  durableOffset = 0;
  /** Where the newest record starts, or -1. */
  lastRecordOffset = -1;
  lastStoreTimestamp = 0;
  sealed = new SealedRanges();
  readonly writer: LogWriter;
  /** By topic and queue id, the queue that numbers and indexes the next record. */
  readonly topicQueueTable = new Map<string, Map<number, ConsumeQueue>>();
  /** One view for each mapping: V8 collects garbage in proportion to the length of the views that are made. */
  private readonly regions = new WeakMap<MappedFile, Region>();
  private lastRead: { file: MappedFile; region: Region; baseOffset: number } | undefined;

  constructor(
    readonly files: MappedFileQueue,
    readonly queueEnvironment: QueueEnvironment,
    private readonly flushMode: "sync" | "async",
  ) {
    this.writer = new LogWriter(files, flushMode);
  }

  /** With sync flush, a reader must not act on a message that a power cut could take back. */
  get readableOffset(): number {
    return this.flushMode === "sync" ? this.durableOffset : this.endOffset;
  }

  findQueue(topic: string, queueId: number): ConsumeQueue | undefined {
    return this.topicQueueTable.get(topic)?.get(queueId);
  }

  /** A new queue has no file until its first entry. */
  queueFor(topic: string, queueId: number): ConsumeQueue {
    let queues = this.topicQueueTable.get(topic);
    if (queues === undefined) this.topicQueueTable.set(topic, (queues = new Map<number, ConsumeQueue>()));
    let queue = queues.get(queueId);
    if (queue === undefined) queues.set(queueId, (queue = new ConsumeQueue(this.queueEnvironment, topic, queueId)));
    return queue;
  }

  queuesOf(topic: string): ConsumeQueue[] {
    return [...(this.topicQueueTable.get(topic)?.values() ?? [])];
  }

  *allQueues(): Generator<ConsumeQueue> {
    for (const queues of this.topicQueueTable.values()) yield* queues.values();
  }

  unsyncedQueues(): ConsumeQueue[] {
    const unsynced: ConsumeQueue[] = [];
    for (const queues of this.topicQueueTable.values()) {
      for (const queue of queues.values()) if (queue.syncedOffset < queue.nextOffset) unsynced.push(queue);
    }
    return unsynced;
  }

  /** Forgets the next offsets of the topic's queues, so that later queues of that name start at 0. */
  removeQueueFromTopicQueueTable(topic: string): void {
    this.topicQueueTable.delete(topic);
  }

  /**
   * Writes the record and its queue entry in one synchronous step, and returns the record's physical offset.
   * All that can fail comes before the first write, so a throw leaves nothing behind.
   */
  putMessage(draft: RecordDraft, sizeBytes: number, queue: ConsumeQueue, tagsCode: number): number {
    const { writer } = this;
    const physicalOffset = writer.claim(this.endOffset, sizeBytes);
    const queueOffset = queue.nextOffset;
    queue.put(physicalOffset, sizeBytes, tagsCode, draft.storeTimestamp);
    encodeRecord(writer.region, physicalOffset - writer.baseOffset, draft, queueOffset, physicalOffset);
    this.endOffset = physicalOffset + sizeBytes;
    this.lastRecordOffset = physicalOffset;
    this.lastStoreTimestamp = draft.storeTimestamp;
    return physicalOffset;
  }

  /** True if a record could lie there: within the log, and within one file. */
  spans(physicalOffset: number, sizeBytes: number): boolean {
    const limit = Math.min(this.endOffset, this.files.baseOf(physicalOffset) + this.files.fileSizeBytes);
    return physicalOffset >= this.minOffset && physicalOffset + sizeBytes <= limit;
  }

  /** Copies a range that `spans` accepts, and in which no hole was punched, out of the mapping. */
  copyMapped(physicalOffset: number, lengthBytes: number, target: Buffer, at: number): void {
    const baseOffset = this.files.baseOf(physicalOffset);
    if (this.lastRead?.baseOffset !== baseOffset || !this.lastRead.file.isAvailable) {
      const file = this.files.fileAt(baseOffset);
      const region = this.regions.get(file) ?? file.region(0, file.sizeBytes);
      this.regions.set(file, region);
      this.lastRead = { file, region, baseOffset };
    }
    target.set(this.lastRead.region.range(physicalOffset - baseOffset, lengthBytes), at);
  }

  scan(fromOffset: number): LogScanner {
    return new LogScanner(this.files, this.sealed, fromOffset);
  }
}
