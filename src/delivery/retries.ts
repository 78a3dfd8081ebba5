// A consumer that fails on a message hands it back, to get it again later or to have it set aside. Either way the
// broker writes a new copy. A deletion's fence covers only the copies written before it, so a message that has been
// deleted meanwhile must not be copied. It is acknowledged all the same, or the client would keep trying.
// A deletion that is under way may yet be refused, so a message is dropped only once that is settled.

import { type AppendResult, JettisonError, type Message } from "../api/index.js";
import type { Catalog, SubscriptionGroupConfig } from "../catalog/index.js";
import {
  DEAD_LETTER_PREFIX,
  decodeRecords,
  isValidTopicName,
  joinProperties,
  makeHost,
  messageId,
  newTopicConfig,
  parseProperties,
  PROPERTY,
  RecordCursor,
  Region,
  RETRY_PREFIX,
  type TopicConfig,
} from "../format/index.js";
import type { Appender, EncodedMessage, Lookup } from "../messages/index.js";
import type { Clock } from "../os/index.js";
import { type Fate, fateOfOriginal, ORIGIN_MESSAGE_ID } from "./original-fate.js";

/** The first retry waits 10 s, and each later one a level longer. */
const FIRST_RETRY_LEVEL = 3;

/** What retries need of the cluster that the store is part of. */
export interface RetryCluster {
  /** Resolves when the topics exist and consumers can find them. */
  createMissing(configs: readonly TopicConfig[]): Promise<void>;
  isServedElsewhere(topic: string): Promise<boolean>;
}

export interface RetryRequest {
  group: SubscriptionGroupConfig;
  /** Default: the group's. */
  maxReconsumeTimes: number | undefined;
}

/** Undefined if the group has no retries, or a name too long for the topic. */
export function retryTopicOf(group: SubscriptionGroupConfig): TopicConfig | undefined {
  const name = RETRY_PREFIX + group.groupName;
  return group.retryQueueNums > 0 && isValidTopicName(name) ? newTopicConfig(name, group.retryQueueNums) : undefined;
}

export class Retries {
  readonly counts = { retried: 0, deadLettered: 0, dropped: 0 };

  constructor(
    private readonly clock: Clock,
    private readonly catalog: Catalog,
    private readonly lookup: Lookup,
    private readonly appender: Pick<Appender, "appendEncoded" | "storeHost">,
    private readonly cluster: RetryCluster,
  ) {}

  /** The first form: the consumer names the record by its place. A delay level below 0 gives the message up. */
  async sendBack(
    request: RetryRequest & { physicalOffset: number; delayLevel: number },
  ): Promise<"done" | "not-found"> {
    const { lookup } = this;
    const { group, physicalOffset, delayLevel, maxReconsumeTimes = group.retryMaxTimes } = request;
    // With no retry queue, the group has chosen to give such messages up.
    if (group.retryQueueNums <= 0) return "done";

    if (lookup.isDeadAt(physicalOffset)) {
      await this.catalog.line.idle();
      if (lookup.isDeadAt(physicalOffset)) return (this.counts.dropped++, "done");
    }
    const record = lookup.recordAt(physicalOffset);
    if (record === undefined) return "not-found";
    const { original, copy, properties } = copyOf(record);
    const target = targetOf(group, delayLevel < 0 || original.reconsumeTimes >= maxReconsumeTimes);
    if (!properties.has(PROPERTY.retryTopic)) properties.set(PROPERTY.retryTopic, original.topic);
    if (!properties.has(ORIGIN_MESSAGE_ID)) properties.set(ORIGIN_MESSAGE_ID, original.msgId);
    properties.set(PROPERTY.delayLevel, `${delayLevel || FIRST_RETRY_LEVEL + original.reconsumeTimes}`);

    await this.cluster.createMissing([target]);
    // Invariant: nothing is awaited between this check and the write.
    if (lookup.isDeadAt(physicalOffset)) return this.sendBack(request);
    await this.appendCopy(target.topicName, copy, properties);
    return "done";
  }

  /**
   * The second form: the consumer sends the whole message to its retry topic, if the first fails or it is orderly.
   * An orderly consumer retries in place, and sends a message back only when it has given up on it.
   */
  async resend(message: EncodedMessage, request: RetryRequest & { isOrderly: boolean }): Promise<AppendResult> {
    const { group, isOrderly, maxReconsumeTimes = group.retryMaxTimes } = request;
    const properties = parseProperties(message.properties);
    const isGivenUp = (isOrderly && properties.has(PROPERTY.retryTopic)) || message.reconsumeTimes > maxReconsumeTimes;
    const target = (isGivenUp ? undefined : this.catalog.topicConfig(message.topic)) ?? targetOf(group, isGivenUp);
    await this.cluster.createMissing([target]);

    const findFate = (): Fate =>
      fateOfOriginal(this.catalog, this.lookup, this.appender.storeHost, this.clock.nowMs(), properties);
    let fate = findFate();
    if (fate !== "live") fate = await this.catalog.line.idle().then(findFate);
    const isForeign =
      fate === "not-here" && (await this.cluster.isServedElsewhere(properties.get(PROPERTY.retryTopic)!));
    if (fate === "live" || isForeign) return this.appendCopy(target.topicName, message, properties);
    this.counts.dropped++;
    return { queueId: 0, queueOffset: 0, msgId: messageId(makeHost("0.0.0.0", 0), 0) };
  }

  private async appendCopy(
    topic: string,
    message: EncodedMessage,
    properties: Map<string, string>,
  ): Promise<AppendResult> {
    const isDeadLetter = topic.startsWith(DEAD_LETTER_PREFIX);
    if (isDeadLetter) properties.delete(PROPERTY.delayLevel);
    // These tell of the last delay. The store sets them again if it parks the copy.
    properties.delete(PROPERTY.realTopic);
    properties.delete(PROPERTY.realQueueId);
    const queueId = Math.floor(Math.random() * this.catalog.topics.require(topic).config.writeQueueNums);
    const [result] = await this.appender.appendEncoded([
      { ...message, topic, queueId, properties: joinProperties(properties) },
    ]);
    this.counts[isDeadLetter ? "deadLettered" : "retried"]++;
    return { ...result!, queueId };
  }
}

function targetOf(group: SubscriptionGroupConfig, isGivenUp: boolean): TopicConfig {
  const target = isGivenUp ? newTopicConfig(DEAD_LETTER_PREFIX + group.groupName, 1) : retryTopicOf(group);
  if (target !== undefined) return target;
  throw new JettisonError("INVALID_GROUP_NAME", "The group has no retry queue, or too long a name for a retry topic.");
}

function copyOf(record: Buffer): { original: Message; copy: EncodedMessage; properties: Map<string, string> } {
  const original = decodeRecords(record)[0]!;
  const cursor = new RecordCursor(new Region(record));
  cursor.moveTo(0, record.length);
  const { bornHost, properties } = cursor;
  const copy = { ...original, bornHost, properties, reconsumeTimes: original.reconsumeTimes + 1 };
  return { original, copy, properties: parseProperties(properties) };
}
