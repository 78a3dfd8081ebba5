import { checkOptions, type ConsumeOptions, JettisonError, type Message, quote } from "../api/index.js";
import { type Catalog, type OpenTopic, topicNotFound } from "../catalog/index.js";
import type { Environment } from "../log/index.js";
import { holdsCopies, type MessageReader, type Watchers } from "../messages/index.js";
import type { GroupOffsets, GroupQueue } from "./group-offsets.js";
import { QueueCursor } from "./queue-cursor.js";
import { ReadPosition } from "./read-position.js";

const BATCH = { max: 256, maxBytes: 1024 * 1024 };
/** A waiting loop keeps the process alive, as a socket would: a delayed message may yet fall due. */
const KEEP_ALIVE_MS = 3_600_000;

interface Loop extends ConsumeOptions {
  /** A new topic of the same name is another topic, and this loop's offsets mean nothing there. */
  life: OpenTopic;
  position: ReadPosition;
}

/** The `consume` loops of the program that embeds the store. */
export class ConsumerLoops {
  private readonly loops = new Set<Loop>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly catalog: Pick<Catalog, "topics" | "ledger" | "floorOf">,
    private readonly reader: MessageReader,
    private readonly watchers: Pick<Watchers, "wait">,
    private readonly offsets: GroupOffsets,
  ) {
    offsets.onMove(({ topic, group, queueId }) => {
      for (const loop of this.loops)
        if (loop.topic === topic && loop.group === group) loop.position.displace([queueId]);
    });
  }

  isRunning(group: string): boolean {
    return [...this.loops].some((loop) => loop.group === group && !loop.signal?.aborted);
  }

  async *consume(options: ConsumeOptions): AsyncGenerator<Message, void, undefined> {
    const loop = this.begin(options);
    const { topic, group, signal } = loop;
    const { clock, health } = this.env;
    try {
      while (!signal?.aborted) {
        let hasAdvanced = false;
        for (const queueId of this.queueIdsOf(loop)) {
          const queue = { topic, group, queueId };
          if (this.offsets.startOffset(queue) === this.reader.bounds(queue).maxOffset) continue;
          hasAdvanced = true;
          yield* this.consumeBatch(loop, queue);
          await clock.nextTurn();
          if (signal?.aborted) return;
          this.checkAlive(loop);
        }
        if (!hasAdvanced && loop.follow === false) return;
        if (!hasAdvanced) await this.watchers.wait(topic, loop.queueId, KEEP_ALIVE_MS, { signal });
        if (!signal?.aborted) this.checkAlive(loop);
      }
    } finally {
      this.loops.delete(loop);
      // A closing store saves the offsets itself, and after a failure here the store's timer tries again.
      if (!health.signal.aborted) await this.offsets.persist().catch(() => {});
    }
  }

  private *consumeBatch(loop: Loop, queue: GroupQueue): Generator<Message, void, undefined> {
    const { offsets, catalog } = this;
    const { tag, signal, position } = loop;
    const { topic, queueId } = queue;
    const offset = offsets.startOffset(queue);
    const { messages, nextOffset } = this.reader.read({ topic, queueId, offset, tag, ...BATCH });
    const cursor = new QueueCursor<Message>();
    cursor.moveTo(nextOffset, messages);
    position.served(queueId, nextOffset);
    const { seq } = catalog.ledger;
    for (const message of messages) {
      yield message;
      if (signal?.aborted && !this.isAlive(loop)) return;
      this.checkAlive(loop);
      cursor.handled(message);
      if (position.isDisplaced(queueId) || !offsets.tryCommit(queue, cursor.offsetToCommit!, position)) return;
      // After a purge, or the deletion of a topic that these are copies of, the rest of the batch may be dead.
      const mayBeDead =
        catalog.ledger.seq !== seq && (holdsCopies(topic) || message.physicalOffset < catalog.floorOf(topic));
      if (signal?.aborted || mayBeDead) return;
    }
    offsets.tryCommit(queue, nextOffset, position);
  }

  private begin(options: ConsumeOptions): Loop {
    this.env.health.checkWritable();
    checkOptions("consume", options);
    const { topic, group, queueId } = options;
    if (queueId === undefined) this.reader.checkTopic(topic);
    else this.reader.checkQueue({ topic, queueId });
    for (const loop of this.loops) {
      const sharesQueues = queueId === undefined || loop.queueId === undefined || loop.queueId === queueId;
      if (loop.topic !== topic || loop.group !== group || !sharesQueues || loop.signal?.aborted) continue;
      throw new JettisonError(
        "GROUP_BUSY",
        `A loop is already consuming ${quote(topic)} for ${quote(group)}. End it, or give each loop its own queueId.`,
      );
    }
    const loop = { ...options, life: this.catalog.topics.require(topic), position: new ReadPosition() };
    for (const id of loop.from === "last" ? this.queueIdsOf(loop) : []) {
      const queue = { topic, group, queueId: id };
      if (this.offsets.committed(queue) === undefined)
        this.offsets.tryCommit(queue, this.reader.bounds(queue).maxOffset, loop.position);
    }
    this.loops.add(loop);
    return loop;
  }

  private queueIdsOf({ queueId, life }: Loop): number[] {
    return queueId === undefined ? this.reader.queueIdsOf(life.config) : [queueId];
  }

  private isAlive({ topic, life }: Loop): boolean {
    return !this.env.health.signal.aborted && this.catalog.topics.find(topic) === life;
  }

  private checkAlive({ topic, life }: Loop): void {
    this.env.health.checkOpen();
    if (this.catalog.topics.find(topic) !== life) throw topicNotFound(topic);
  }
}
