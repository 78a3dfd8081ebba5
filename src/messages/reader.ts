import {
  checkNumber,
  checkObject,
  JettisonError,
  type Message,
  type QueueAddress,
  quote,
  type ReadOptions,
  type ReadResult,
} from "../api/index.js";
import { isJavaOnly, javaOnlyRefusal, queueOutOfRange } from "../catalog/index.js";
import {
  decodeMessage,
  javaHash,
  newTopicConfig,
  queueCount,
  SCHEDULE_TOPIC,
  type TopicConfig,
} from "../format/index.js";
import type { Core } from "../store/core.js";
import { QueueReader } from "./queue-reader.js";

const DEFAULT_MAX_MESSAGES = 32;
const DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
/** Keeps one read's buffer within what Node can allocate. */
const MAX_READ_BYTES = 1024 * 1024 * 1024;

/** Reading by queue offset and by time, with the checks that callers' input needs. */
export class Reading {
  readonly reader: QueueReader;

  constructor(private readonly core: Core) {
    this.reader = new QueueReader(core);
  }

  /** A system topic can be read without a config, as an embedded store gives the schedule topic none. */
  findConfig(topic: string): TopicConfig | undefined {
    const { topics, log, settings } = this.core;
    const config = topics.find(topic)?.config;
    if (config !== undefined || typeof topic !== "string" || !topics.isSystem(topic)) return config;
    if (topic === SCHEDULE_TOPIC) return newTopicConfig(topic, settings.delayLevelsMs.length);
    return log.topicQueueTable.has(topic) ? newTopicConfig(topic, 1) : undefined;
  }

  checkTopic(topic: string): TopicConfig {
    const config = this.findConfig(topic) ?? this.core.topics.require(topic).config;
    if (isJavaOnly(config)) throw javaOnlyRefusal(topic);
    return config;
  }

  /** A queue that has messages stays readable after its topic's count is lowered. */
  checkQueue(address: QueueAddress): void {
    checkObject(address, "The options");
    const { topic, queueId } = address;
    const config = this.checkTopic(topic);
    const isInRange = Number.isInteger(queueId) && queueId >= 0 && queueId < queueCount(config);
    if (!isInRange && this.core.log.findQueue(topic, queueId) === undefined) throw queueOutOfRange(config, queueId);
  }

  queueIdsOf(config: TopicConfig): number[] {
    const count = queueCount(config);
    const beyond = [...(this.core.log.topicQueueTable.get(config.topicName)?.keys() ?? [])].filter((id) => id >= count);
    return [...Array(count).keys(), ...beyond.sort((left, right) => left - right)];
  }

  bounds({ topic, queueId }: QueueAddress): { minOffset: number; maxOffset: number } {
    return this.reader.bounds(this.core.log.findQueue(topic, queueId));
  }

  read(options: ReadOptions): ReadResult {
    this.checkQueue(options);
    const { topic, queueId, offset = 0, max = DEFAULT_MAX_MESSAGES, maxBytes = DEFAULT_MAX_BYTES } = options;
    const tags = tagsOf(options.tag);
    const query = {
      topic,
      queueId,
      offset: checkNumber(offset, "offset", 0),
      max: max === Infinity ? max : checkNumber(max, "max", 1),
      maxBytes: Math.min(maxBytes === Infinity ? maxBytes : checkNumber(maxBytes, "maxBytes", 1), MAX_READ_BYTES),
      tagsCodes: tags && topic !== SCHEDULE_TOPIC ? new Set(tags.map((tag) => javaHash(tag))) : undefined,
    };
    const messages: Message[] = [];
    const { nextOffset, minOffset, maxOffset, damaged } = this.reader.read(query, (record) => {
      const message = decodeMessage(record);
      // Two tags can have one hash.
      if (tags === undefined || tags.includes(message.tag ?? "")) messages.push(message);
    });
    return { messages, nextOffset, minOffset, maxOffset, damaged };
  }

  /** The first readable message at or after the offset. The address is not checked. */
  messageAt({ topic, queueId }: QueueAddress, offset: number): Message | undefined {
    const query = { topic, queueId, offset, max: 1, maxBytes: MAX_READ_BYTES, tagsCodes: undefined };
    let message: Message | undefined;
    for (let maxOffset = Infinity; message === undefined && query.offset < maxOffset;) {
      ({ nextOffset: query.offset, maxOffset } = this.reader.read(
        query,
        (record) => (message = decodeMessage(record)),
      ));
    }
    return message;
  }

  /** The address is not checked. */
  offsetByTime(address: QueueAddress, timeMs: number): number {
    let { minOffset: low, maxOffset: high } = this.bounds(address);
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const message = this.messageAt(address, middle);
      if (message !== undefined && message.storeTimestamp < timeMs) low = message.queueOffset + 1;
      else high = middle;
    }
    return low;
  }
}

export function tagsOf(tag: unknown): readonly string[] | undefined {
  if (tag === undefined) return undefined;
  const tags: unknown[] = Array.isArray(tag) ? tag : [tag];
  if (tags.length > 0 && tags.every((each) => typeof each === "string")) return tags;
  throw new JettisonError("INVALID_ARGUMENT", `tag is ${quote(tag)}. Give a string, or an array of one or more.`);
}
