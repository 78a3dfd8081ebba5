import type * as Types from "../api/index.js";
import {
  type AppendResult,
  checkArray,
  checkNumber,
  checkObject,
  checkTime,
  JettisonError,
  type Message,
  type MessageInput,
  quote,
} from "../api/index.js";
import { checkGroupName, decodeRecords, parseMessageId, QUEUE_ENTRY_BYTES } from "../format/index.js";
import type { Hold } from "../mapped/index.js";
import { allFinished, toStoreError } from "../os/index.js";
import type { Core } from "./core.js";
import type { Engine } from "./engine.js";
import type { Store } from "./store.js";

/** The public face of a store: checks each call, hands it to a service, and gives system errors our codes. */
export class EmbeddedStore implements Store {
  readonly dir: string;
  readonly #core: Core;
  readonly #engine: Engine;

  constructor(
    engine: Engine,
    readonly recovery: Types.RecoveryReport,
  ) {
    this.#engine = engine;
    this.#core = engine.core;
    this.dir = engine.core.settings.root;
  }

  get dataVersion(): Types.DataVersionValue {
    return this.#core.topicConfigs.dataVersion.value;
  }

  createTopic(
    name: string,
    options: Types.CreateTopicOptions = {},
  ): Promise<Types.TopicSummary & { created: boolean }> {
    return this.#engine.change(async ({ admin, inventory }) => {
      const { config, created } = await admin.create(name, options);
      return { ...inventory.summary(config), created };
    });
  }

  updateTopic(name: string, changes: Types.CreateTopicOptions): Promise<Types.TopicSummary> {
    return this.#engine.change(async ({ admin, inventory }) =>
      inventory.summary((await admin.update(name, changes)).config),
    );
  }

  listTopics(): Types.TopicSummary[] {
    return this.#engine.look(({ inventory }) => inventory.listTopics());
  }

  topicInfo(name: string): Types.TopicInfo | undefined {
    return this.#engine.look(({ inventory }) => inventory.topicInfo(name));
  }

  async append(message: MessageInput): Promise<AppendResult> {
    const { appender } = this.#engine;
    this.#core.health.checkWritable();
    const nowMs = this.#core.clock.nowMs();
    return appender.acknowledge(appender.write(appender.draftOf(message, nowMs)), nowMs);
  }

  async appendBatch(messages: readonly MessageInput[]): Promise<AppendResult[]> {
    const { appender } = this.#engine;
    this.#core.health.checkWritable();
    checkArray(messages, "The batch");
    const nowMs = this.#core.clock.nowMs();
    const drafts = Array.from(messages, (message) => appender.draftOf(message, nowMs));
    return appender.acknowledge(appender.writeAll(drafts), nowMs);
  }

  flush(): Promise<void> {
    return this.#engine.change(({ core }) => allFinished([core.flusher.sync(), core.offsets.persist()]));
  }

  read(options: Types.ReadOptions): Types.ReadResult {
    return this.#engine.look(({ reading }) => reading.read(options));
  }

  queryByKey(query: Types.KeyQuery): Message[] {
    return this.#engine.look(({ reading, lookup }) => {
      checkObject(query, "The query");
      reading.checkTopic(query.topic);
      return lookup.recordsByKey(query).flatMap((record) => decodeRecords(record));
    });
  }

  queryById(msgId: string): Message | undefined {
    return this.#engine.look(({ lookup }) => {
      const record = lookup.recordAt(parseMessageId(msgId).physicalOffset);
      const message = record && decodeRecords(record)[0];
      // An id from another store can name the same offset.
      return message?.msgId === msgId.toUpperCase() ? message : undefined;
    });
  }

  offsetByTime(options: Types.QueueAddress & { timeMs: number }): number {
    return this.#engine.look(({ reading }) => {
      reading.checkQueue(options);
      checkTime(options.timeMs, "timeMs");
      return reading.offsetByTime(options, options.timeMs);
    });
  }

  consume(options: Types.ConsumeOptions): AsyncGenerator<Message, void, undefined> {
    return this.#engine.consumers.consume(options);
  }

  commitOffset(options: Types.QueueAddress & { group: string; offset: number }): Promise<void> {
    return this.#engine.change(async ({ consumers, core }) => {
      consumers.commit(options);
      if (core.settings.flush === "sync") await core.offsets.persist();
    });
  }

  committedOffset(options: Types.QueueAddress & { group: string }): number | undefined {
    return this.#engine.look(({ core }) => {
      checkObject(options, "The options");
      const { topic, group, queueId } = options;
      return core.topics.find(topic) && core.offsets.get(topic, group, queueId);
    });
  }

  listGroups(): Types.GroupInfo[] {
    return this.#engine.look(({ inventory }) => inventory.listGroups());
  }

  deleteGroup(name: string): Promise<{ existed: boolean }> {
    return this.#engine.change(async ({ consumers, core: { offsets, groups } }) => {
      checkGroupName(name);
      if (consumers.isRunning(name)) {
        throw new JettisonError(
          "GROUP_BUSY",
          `A loop is consuming for ${quote(name)}. End it before deleting the group.`,
        );
      }
      const removed = [offsets.removeGroup(name), groups.remove(name)];
      await allFinished([offsets.persist(), groups.persist()]);
      return { existed: removed.includes(true) };
    });
  }

  async deleteTopic(name: string, options?: Types.DeleteOptions): Promise<Types.DeleteResult> {
    return (await this.deleteTopics([name], options))[0]!;
  }

  deleteTopics(names: readonly string[], options: Types.DeleteOptions = {}): Promise<Types.DeleteResult[]> {
    return this.#engine.change(async ({ deletion }) => {
      checkArray(names, "The names");
      return names.length === 0 ? [] : (await deletion.deleteTopics([...names], options)).results;
    });
  }

  purgeTopic(name: string, options: Types.DeleteOptions = {}): Promise<Types.PurgeResult> {
    return this.#engine.change(({ purge }) => purge.purgeTopic(name, options));
  }

  eraseDeleted(name: string): Promise<Pick<Types.DeleteResult, "topic" | "existed" | "reclaimed">> {
    return this.#engine.change(({ purge }) => purge.eraseDeleted(name));
  }

  listUnusedTopics(): Types.UnusedTopic[] {
    return this.#engine.look(({ inventory }) => inventory.listUnusedTopics());
  }

  cleanUnusedTopic(options: Types.DeleteOptions = {}): Promise<{ swept: string[] }> {
    return this.#engine.change(async ({ deletion }) => ({ swept: (await deletion.deleteTopics([], options)).swept }));
  }

  history(options: { topic?: string | undefined } = {}): Types.HistoryEntry[] {
    return this.#engine.look(({ inventory, trimmer, core }) => {
      checkObject(options, "The options", ["topic"]);
      const waiting = core.reclaimer.pendingTopics;
      const hasFiles = (topic: string): boolean =>
        waiting.has(topic) || trimmer.isTrimming(topic) || core.ledger.of(topic).unfinishedSeq > 0;
      return inventory.history(options.topic, hasFiles);
    });
  }

  async reclaimed(): Promise<void> {
    this.#core.health.checkOpen();
    await this.#engine.reclaimed();
  }

  holdQueueFile(options: Types.QueueAddress & { offset?: number | undefined }): Hold | undefined {
    return this.#engine.look(({ reading, core }) => {
      reading.checkQueue(options);
      const queue = core.log.findQueue(options.topic, options.queueId);
      if (queue === undefined || queue.isEmpty) return undefined;
      const offset = checkNumber(
        options.offset ?? queue.nextOffset - 1,
        "offset",
        queue.minOffset,
        queue.nextOffset - 1,
      );
      return queue.entries.files.fileAt(offset * QUEUE_ENTRY_BYTES).hold();
    });
  }

  stats(): Types.StoreStats {
    try {
      return this.#engine.stats();
    } catch (error) {
      throw toStoreError(error, this.dir);
    }
  }

  async close(): Promise<void> {
    try {
      await this.#engine.close();
    } catch (error) {
      throw toStoreError(error, this.dir);
    }
  }
}
