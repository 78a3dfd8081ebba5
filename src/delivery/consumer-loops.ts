import {
  checkNumber,
  checkObject,
  checkType,
  type ConsumeOptions,
  JettisonError,
  type Message,
  type QueueAddress,
  quote,
} from "../api/index.js";
import { type OpenTopic, topicNotFound } from "../catalog/index.js";
import { checkGroupName } from "../format/index.js";
import { holdsCopies, type Reading, tagsOf } from "../messages/index.js";
import type { Core } from "../store/core.js";

const BATCH_MESSAGES = 256;
const BATCH_BYTES = 1024 * 1024;
const OPTIONS = ["topic", "group", "signal", "tag", "queueId", "from", "follow"];
/** A waiting loop keeps the process alive, as a socket would: a delayed message may yet fall due. */
const KEEP_ALIVE_MS = 3_600_000;

/** Consumer offsets, and the loops that follow a topic for a group. */
export class Consumers {
  private readonly loops = new Set<ConsumeOptions>();

  constructor(
    private readonly core: Core,
    private readonly reading: Reading,
  ) {}

  commit(options: QueueAddress & { group: string; offset: number }): void {
    this.reading.checkQueue(options);
    const { topic, group, queueId, offset } = options;
    checkGroupName(group);
    // An offset beyond the end is often one from before the topic was deleted and made again. It would skip messages.
    checkNumber(offset, "offset", 0, this.reading.bounds(options).maxOffset);
    this.core.offsets.commit(topic, group, queueId, offset);
  }

  isRunning(group: string): boolean {
    return [...this.loops].some((loop) => loop.group === group && !loop.signal?.aborted);
  }

  async *consume(given: ConsumeOptions): AsyncGenerator<Message, void, undefined> {
    const options = this.begin(given);
    const { offsets, clock, topics, health } = this.core;
    const topic = topics.require(options.topic);
    this.loops.add(options);
    try {
      this.setStart(options, topic);
      while (!options.signal?.aborted) {
        let hasAdvanced = false;
        for (const queueId of this.queueIdsOf(options, topic)) {
          if (!this.hasUnread(options, queueId)) continue;
          hasAdvanced = true;
          yield* this.consumeBatch(options, topic, queueId);
          await clock.nextTurn();
          if (options.signal?.aborted) return;
          this.checkAlive(topic);
        }
        if (!hasAdvanced && options.follow === false) return;
        if (!hasAdvanced) await this.nextEvent(options);
        if (!options.signal?.aborted) this.checkAlive(topic);
      }
    } finally {
      this.loops.delete(options);
      // A closing store saves the offsets itself, and after a failure here the store's timer tries again.
      if (!health.signal.aborted) await offsets.persist().catch(() => {});
    }
  }

  private *consumeBatch(
    options: ConsumeOptions,
    topic: OpenTopic,
    queueId: number,
  ): Generator<Message, void, undefined> {
    const { offsets } = this.core;
    const { topic: name, group, tag, signal } = options;
    let committed = offsets.get(name, group, queueId);
    const query = { topic: name, queueId, offset: committed, tag, max: BATCH_MESSAGES, maxBytes: BATCH_BYTES };
    const { messages, nextOffset } = this.reading.read(query);
    const { seq } = this.core.ledger;
    for (const message of messages) {
      yield message;
      if (signal?.aborted && !this.isAlive(topic)) return;
      this.checkAlive(topic);
      // Somebody moved the group's offset while the loop had this message, and their choice stands.
      if (offsets.get(name, group, queueId) !== committed) return;
      offsets.commit(name, group, queueId, (committed = message.queueOffset + 1));
      // After a purge, or the deletion of a topic that these are copies of, the rest of the batch may be dead.
      const mayBeDead =
        this.core.ledger.seq !== seq && (holdsCopies(name) || message.physicalOffset < this.core.floorOf(name));
      if (signal?.aborted || mayBeDead) return;
    }
    offsets.commit(name, group, queueId, nextOffset);
  }

  private begin(given: ConsumeOptions): ConsumeOptions {
    this.core.health.checkWritable();
    checkObject(given, "The options", OPTIONS);
    const { topic, group, queueId, from = "first", signal } = given;
    checkGroupName(group);
    tagsOf(given.tag);
    checkType(given.follow, "follow", "boolean");
    if (queueId === undefined) this.reading.checkTopic(topic);
    else this.reading.checkQueue({ topic, queueId });
    if ((from !== "first" && from !== "last") || (signal !== undefined && !(signal instanceof AbortSignal))) {
      throw new JettisonError("INVALID_ARGUMENT", `Give "first" or "last" as from, and an AbortSignal as signal.`);
    }
    for (const loop of this.loops) {
      const sharesQueues = queueId === undefined || loop.queueId === undefined || loop.queueId === queueId;
      if (loop.topic !== topic || loop.group !== group || !sharesQueues || loop.signal?.aborted) continue;
      throw new JettisonError(
        "GROUP_BUSY",
        `A loop is already consuming ${quote(topic)} for ${quote(group)}. End it, or give each loop its own queueId.`,
      );
    }
    return { ...given };
  }

  private setStart(options: ConsumeOptions, topic: OpenTopic): void {
    const { offsets } = this.core;
    for (const queueId of options.from === "last" ? this.queueIdsOf(options, topic) : []) {
      if (offsets.get(options.topic, options.group, queueId) !== undefined) continue;
      offsets.commit(
        options.topic,
        options.group,
        queueId,
        this.reading.bounds({ topic: options.topic, queueId }).maxOffset,
      );
    }
  }

  private queueIdsOf({ queueId }: ConsumeOptions, { config }: OpenTopic): number[] {
    return queueId === undefined ? this.reading.queueIdsOf(config) : [queueId];
  }

  private hasUnread({ topic, group }: ConsumeOptions, queueId: number): boolean {
    const { minOffset, maxOffset } = this.reading.bounds({ topic, queueId });
    return Math.max(minOffset, this.core.offsets.get(topic, group, queueId) ?? 0) < maxOffset;
  }

  private isAlive(topic: OpenTopic): boolean {
    return !this.core.health.signal.aborted && this.core.topics.find(topic.config.topicName) === topic;
  }

  /** A new topic of the same name is another topic, and this loop's offsets mean nothing there. */
  private checkAlive(topic: OpenTopic): void {
    this.core.health.checkOpen();
    if (this.core.topics.find(topic.config.topicName) !== topic) throw topicNotFound(topic.config.topicName);
  }

  private nextEvent({ topic, queueId, signal }: ConsumeOptions): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        stopWatching();
        timer.cancel();
        signal?.removeEventListener("abort", finish);
        resolve();
      };
      const stopWatching = this.core.watchers.watch(topic, queueId, finish);
      const timer = this.core.clock.after(KEEP_ALIVE_MS, finish, { keepAlive: true });
      signal?.addEventListener("abort", finish);
    });
  }
}
