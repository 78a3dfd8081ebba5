import type { ConsumeOptions, Message } from "../api/index.js";
import type { Catalog } from "../catalog/index.js";
import { holdsCopies, type MessageReader, type Watchers } from "../messages/index.js";
import type { Wakeup } from "../os/index.js";
import type { GroupOffsets, GroupQueue } from "./group-offsets.js";
import { MinHeap } from "./min-heap.js";
import { QueueCursor } from "./queue-cursor.js";

const BATCH = { messages: 256, bytes: 1024 * 1024 };
/** Shared among the queues that have a backlog, so that memory does not grow with their number. */
const READ_AHEAD = { messages: 4096, bytes: 16 * 1024 * 1024 };
/** Below every place in the log, so that such a queue is looked at before any message is served. */
const UNKNOWN = -1;
/** A waiting loop keeps the process alive, as a socket would: a delayed message may yet fall due. */
const KEEP_ALIVE_MS = 3_600_000;

interface Source extends GroupQueue {
  readonly cursor: QueueCursor<Message>;
  /** The journal's sequence number when the cursor's messages were read. */
  readAtSeq: number;
  stopWatching?: () => void;
}

/**
 * One loop's queues, merged in the order of the log. A queue with a backlog waits in a heap, under the place of its next
 * message. One without waits for its watcher, and costs nothing meanwhile.
 */
export class QueueMerge {
  private readonly sources = new Map<number, Source>();
  private readonly backlog = new MinHeap<Source>();
  private inHand: Message | undefined;

  constructor(
    private readonly catalog: Pick<Catalog, "ledger" | "floorOf">,
    private readonly reader: Pick<MessageReader, "bounds" | "logOffsetOf" | "read">,
    private readonly watchers: Pick<Watchers, "watch">,
    private readonly offsets: Pick<GroupOffsets, "committed" | "startOffset" | "tryCommit">,
    private readonly wakeup: Wakeup,
    private readonly options: Pick<ConsumeOptions, "topic" | "group" | "queueId" | "tag" | "filter">,
  ) {}

  get hasBacklog(): boolean {
    return this.backlog.size > 0;
  }

  /** Until there is a backlog, or anything else happens to the topic, such as a message in a queue that is not added yet. */
  async wait(signal: AbortSignal | undefined): Promise<void> {
    const stopWatching = this.watchers.watch(this.options.topic, this.options.queueId, this.wakeup.notify);
    await this.wakeup.wait(KEEP_ALIVE_MS, { signal }).finally(stopWatching);
  }

  /** Those that it has already are passed over. */
  add(queueIds: readonly number[]): void {
    const { topic, group } = this.options;
    for (const queueId of queueIds) {
      if (this.sources.has(queueId)) continue;
      const source = { topic, group, queueId, cursor: new QueueCursor<Message>(), readAtSeq: 0 };
      this.sources.set(queueId, source);
      this.backlog.set(source, UNKNOWN);
    }
  }

  /** The oldest message. If that is not known yet, it looks at one queue and gives undefined. There must be a backlog. */
  next(): Message | undefined {
    const source = this.backlog.first!;
    const { head } = source.cursor;
    if (head !== undefined && !this.mayBeDead(source, head)) return (this.inHand = head);
    this.refill(source);
    return undefined;
  }

  /** Commits the message, unless its queue's offset has been moved meanwhile. */
  handled(message: Message): void {
    const source = this.sources.get(message.queueId)!;
    const { cursor } = source;
    if (cursor.head !== message) return;
    cursor.handled(message);
    this.offsets.tryCommit(source, cursor.offsetToCommit!, undefined);
    this.backlog.set(source, cursor.head?.physicalOffset ?? UNKNOWN);
  }

  /** Someone has set the group's offset in this queue. */
  moved(queueId: number): void {
    const source = this.sources.get(queueId);
    if (source === undefined) return;
    const { head } = source.cursor;
    // A loop that acknowledges its own message by hand keeps what it has read.
    if (head && head === this.inHand && this.offsets.committed(source) === head.queueOffset + 1) return;
    source.cursor.moveTo(undefined);
    this.backlog.set(source, UNKNOWN);
  }

  close(): void {
    for (const source of this.sources.values()) source.stopWatching?.();
  }

  /** After a purge or an erasure by key, or the deletion of a topic that these are copies of. */
  private mayBeDead({ topic, queueId, readAtSeq }: Source, { physicalOffset }: Message): boolean {
    const { catalog } = this;
    if (catalog.ledger.seq === readAtSeq) return false;
    if (holdsCopies(topic) || physicalOffset < catalog.floorOf(topic)) return true;
    return catalog.ledger.keyErasures.in(topic, queueId)?.has(physicalOffset) === true;
  }

  /** For the first in the heap. It reads only if its next message is the oldest of all. */
  private refill(source: Source): void {
    const { backlog, reader, offsets } = this;
    const { topic, queueId, cursor } = source;
    const offset = offsets.startOffset(source);
    cursor.moveTo(undefined);
    source.stopWatching?.();
    if (offset === reader.bounds(source).maxOffset) {
      backlog.removeFirst();
      source.stopWatching = this.watchers.watch(topic, queueId, () => {
        backlog.set(source, UNKNOWN);
        this.wakeup.notify();
      });
      return;
    }
    backlog.set(source, reader.logOffsetOf(source, offset));
    if (backlog.first !== source) return;

    const max = Math.min(BATCH.messages, Math.ceil(READ_AHEAD.messages / backlog.size));
    const maxBytes = Math.min(BATCH.bytes, Math.ceil(READ_AHEAD.bytes / backlog.size));
    const { tag, filter } = this.options;
    const { messages, nextOffset } = reader.read({ topic, queueId, offset, tag, filter, max, maxBytes });
    cursor.moveTo(nextOffset, messages);
    source.readAtSeq = this.catalog.ledger.seq;
    // Also before its first message is handled, so that a group that is stuck there shows its lag.
    offsets.tryCommit(source, cursor.offsetToCommit!, undefined);
    if (cursor.head === undefined) return;
    backlog.set(source, cursor.head.physicalOffset);
    // A read gives one message whatever its size. Past other tags that one may have to wait, and is read again then.
    if (backlog.first !== source && cursor.head.body.length > maxBytes) cursor.moveTo(undefined);
  }
}
