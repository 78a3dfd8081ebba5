import { checkOptions, type ConsumeOptions, JettisonError, type Message, quote } from "../api/index.js";
import { type Catalog, type OpenTopic, topicNotFound } from "../catalog/index.js";
import type { TopicConfig } from "../format/index.js";
import type { Environment } from "../log/index.js";
import { checkFilter, type MessageReader, type Watchers } from "../messages/index.js";
import { Wakeup } from "../os/index.js";
import type { GroupOffsets } from "./group-offsets.js";
import { QueueMerge } from "./queue-merge.js";

/** The event loop gets a turn after this many steps. A step is a look at a queue, or 4 KiB of a message. */
const STEPS_PER_TURN = 256;
const STEP_BYTES = 4096;

interface Loop extends ConsumeOptions {
  /** A new topic of the same name is another topic, and this loop's offsets mean nothing there. */
  life: OpenTopic;
  queues: QueueMerge;
}

/** The `consume` loops of the program that embeds the store. */
export class ConsumerLoops {
  private readonly loops = new Set<Loop>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly catalog: Pick<Catalog, "topics" | "ledger" | "floorOf">,
    private readonly reader: MessageReader,
    private readonly watchers: Pick<Watchers, "watch">,
    private readonly offsets: GroupOffsets,
  ) {
    offsets.onMove(({ topic, group, queueId }) => {
      for (const loop of this.loops) if (loop.topic === topic && loop.group === group) loop.queues.moved(queueId);
    });
    offsets.trackUse(() => this.runningGroups());
  }

  runningGroups(): Set<string> {
    return new Set([...this.loops].filter(({ signal }) => !signal?.aborted).map(({ group }) => group));
  }

  runningTopics(): string[] {
    return Array.from(this.loops, ({ topic }) => topic);
  }

  async *consume(options: ConsumeOptions): AsyncGenerator<Message, void, undefined> {
    const loop = this.begin(options);
    const { signal, life, queues } = loop;
    const { clock, health } = this.env;
    let config: TopicConfig | undefined;
    try {
      for (let steps = 0; !signal?.aborted;) {
        this.checkAlive(loop);
        if (config !== life.config) queues.add(this.queueIdsOf(loop));
        config = life.config;
        if (!queues.hasBacklog) {
          if (loop.follow === false) return;
          await queues.wait(signal);
          continue;
        }
        const message = queues.next();
        steps += 1 + (message?.body.length ?? 0) / STEP_BYTES;
        // With a filter, one look may be a whole turn's work.
        if (message === undefined && loop.filter !== undefined) steps = STEPS_PER_TURN;
        // Watchers are called from microtasks, and must have had their say before a message counts as the oldest.
        if (message === undefined) await Promise.resolve();
        else {
          yield message;
          if (signal?.aborted && !this.isAlive(loop)) return;
          this.checkAlive(loop);
          queues.handled(message);
        }
        if (steps < STEPS_PER_TURN) continue;
        steps = 0;
        await clock.nextTurn();
      }
    } finally {
      queues.close();
      this.loops.delete(loop);
      this.catalog.topics.noteRead(loop.topic);
      // A closing store saves the offsets itself, and after a failure here the store's timer tries again.
      if (!health.signal.aborted) await this.offsets.persist().catch(() => {});
    }
  }

  private begin(options: ConsumeOptions): Loop {
    this.env.health.checkWritable();
    const checked = checkOptions("consume", options);
    const { topic, group, queueId } = checked;
    checkFilter(checked.filter);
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
    const wakeup = new Wakeup(this.env.clock);
    const queues = new QueueMerge(this.catalog, this.reader, this.watchers, this.offsets, wakeup, checked);
    const loop = { ...checked, life: this.catalog.topics.use(topic), queues };
    for (const id of loop.from === "last" ? this.queueIdsOf(loop) : []) {
      const queue = { topic, group, queueId: id };
      if (this.offsets.committed(queue) === undefined)
        this.offsets.tryCommit(queue, this.reader.bounds(queue).maxOffset, undefined);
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
