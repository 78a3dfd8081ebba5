// The global of this name is a getter, which each message would pay for.
import { Buffer } from "node:buffer";
import { type AppendResult, checkObject, JettisonError, type MessageInput, quote } from "../api/index.js";
import { javaOnlyRefusal, type OpenTopic, queueOutOfRange, systemTopicRefusal } from "../catalog/index.js";
import {
  BLANK_BYTES,
  encodeProperties,
  findProperty,
  type Host,
  indexKeysFrom,
  indexKeysOf,
  joinProperties,
  makeHost,
  MAX_PROPERTIES_BYTES,
  messageId,
  parseProperties,
  PROPERTY,
  queueCount,
  type RecordDraft,
  recordSizeBytes,
  SCHEDULE_TOPIC,
  SEAL_BYTES,
  SYS_FLAG,
  withoutSeal,
} from "../format/index.js";
import { type ConsumeQueue, tagsCodeOf } from "../log/index.js";
import { isDiskFull, type Timer, toStoreError } from "../os/index.js";
import type { WireMessage } from "../store/broker-access.js";
import type { Core } from "../store/core.js";

/** With the size, tag and keys at hand, so that they need not be worked out again. */
interface Draft extends RecordDraft {
  sizeBytes: number;
  tag: string | undefined;
  keys: readonly string[];
}

/** The appends since the event loop last had a turn: when and where they began, and the turn that ends them. */
interface Run {
  timeMs: number;
  endOffset: number;
  ended: Promise<void>;
}

/** A loop of `await append()` never reaches the event loop by itself. It is sent there this often. */
const TURN_INTERVAL_MS = 2;
const TURN_INTERVAL_BYTES = 2 * 1024 * 1024;

/** Checks messages, writes them, and tells when they may be acknowledged. */
export class Appender {
  storeHost: Host = makeHost("127.0.0.1", 10911);
  appendedMessages = 0;
  appendedBytes = 0;
  /** The last append found the disk full. */
  isDiskFull = false;
  private run: Run | undefined;
  private flushTimer: Timer | undefined;

  constructor(private readonly core: Core) {}

  draftOf(input: MessageInput, nowMs: number): Draft {
    checkObject(input, "A message");
    const { body, delayLevel } = input;
    const topic = this.core.topics.require(input.topic);
    if (topic.isSystem) throw systemTopicRefusal(input.topic, "append to");
    if (typeof body !== "string" && !(body instanceof Uint8Array)) {
      throw new JettisonError("INVALID_ARGUMENT", `The body is ${quote(body)}. Give a string or a Buffer.`);
    }
    const draft: Draft = {
      topic: topic.config.topicName,
      queueId: input.queueId ?? topic.nextQueueId % (topic.config.writeQueueNums || 1),
      body,
      bodyBytes: typeof body === "string" ? Buffer.byteLength(body) : body.length,
      properties: encodeProperties(input),
      propertiesBytes: 0,
      flag: 0,
      sysFlag: 0,
      bornTimestamp: nowMs,
      bornHost: this.storeHost,
      storeTimestamp: nowMs,
      storeHost: this.storeHost,
      reconsumeTimes: 0,
      sizeBytes: 0,
      tag: input.tag,
      keys: indexKeysFrom(input.keys, uniqueKeyOf(input)),
    };
    this.complete(draft, topic, delayLevel ?? 0, this.core.settings.maxMessageBytes);
    if (input.queueId === undefined) topic.nextQueueId = (topic.nextQueueId + 1) % (topic.config.writeQueueNums || 1);
    return draft;
  }

  draftOfWire(message: WireMessage, nowMs: number, maxBodyBytes = this.core.settings.maxMessageBytes): Draft {
    const topic = this.core.topics.require(message.topic);
    if (message.topic === SCHEDULE_TOPIC) throw systemTopicRefusal(message.topic, "append to");
    const draft: Draft = {
      topic: topic.config.topicName,
      queueId: message.queueId,
      body: message.body,
      bodyBytes: message.body.length,
      properties: withoutSeal(message.properties),
      propertiesBytes: 0,
      flag: message.flag,
      // Recovery gives a prepared or rolled-back record no queue entry, and every record that we write has one.
      sysFlag: message.sysFlag & ~SYS_FLAG.transactionMask,
      bornTimestamp: message.bornTimestamp,
      bornHost: message.bornHost,
      storeTimestamp: nowMs,
      storeHost: this.storeHost,
      reconsumeTimes: message.reconsumeTimes,
      sizeBytes: 0,
      tag: findProperty(message.properties, PROPERTY.tags),
      keys: indexKeysOf(message.properties),
    };
    const delayLevel = Math.trunc(Number(findProperty(draft.properties, PROPERTY.delayLevel) ?? 0));
    this.complete(draft, topic, delayLevel, maxBodyBytes);
    return draft;
  }

  write(draft: Draft): AppendResult {
    try {
      this.checkReserve();
      return this.put(draft);
    } catch (error) {
      throw this.refusal(error);
    }
  }

  /** Writes all or none. */
  writeAll(drafts: readonly Draft[]): AppendResult[] {
    if (drafts.length === 1) return [this.write(drafts[0]!)];
    const results: AppendResult[] = [];
    try {
      this.checkReserve();
      if (drafts.length > 0) this.reserveFor(drafts);
      for (const draft of drafts) results.push(this.put(draft));
      return results;
    } catch (error) {
      throw results.length === 0 ? this.refusal(error) : this.core.health.fail(error);
    }
  }

  /** The result itself if it may be acknowledged at once, and otherwise a promise of it. */
  acknowledge<T>(result: T, nowMs: number): T | Promise<T> {
    const { settings, flusher, log, clock } = this.core;
    if (settings.flush === "sync") return flusher.sync().then(() => result);
    this.flushTimer ??= clock.after(settings.flushIntervalMs, () => this.flushInBackground(), { keepAlive: true });
    const { timeMs, endOffset, ended } = this.run ?? this.beginRun(nowMs);
    if (Math.abs(nowMs - timeMs) < TURN_INTERVAL_MS && log.endOffset - endOffset < TURN_INTERVAL_BYTES) return result;
    return ended.then(() => result);
  }

  stop(): void {
    this.flushTimer?.cancel();
  }

  private beginRun(timeMs: number): Run {
    const { clock, log } = this.core;
    const ended = clock.nextTurn().then(() => (this.run = undefined));
    return (this.run = { timeMs, endOffset: log.endOffset, ended });
  }

  /** Checks the queue and the sizes, and parks a delayed message. */
  private complete(draft: Draft, { config, isJavaOnly }: OpenTopic, delayLevel: number, maxBodyBytes: number): void {
    const { settings, sizes } = this.core;
    if (!Number.isInteger(draft.queueId) || draft.queueId < 0 || draft.queueId >= queueCount(config)) {
      throw queueOutOfRange(config, draft.queueId);
    }
    if (isJavaOnly) throw javaOnlyRefusal(draft.topic);
    if (delayLevel > 0) park(draft, Math.min(delayLevel, settings.delayLevelsMs.length));
    if (draft.properties !== "") draft.propertiesBytes = Buffer.byteLength(draft.properties);

    if (draft.bodyBytes > maxBodyBytes) {
      throw tooLarge("The body has", draft.bodyBytes, maxBodyBytes, "Split it, or raise maxMessageBytes");
    }
    if (draft.propertiesBytes > MAX_PROPERTIES_BYTES - SEAL_BYTES) {
      const limit = MAX_PROPERTIES_BYTES - SEAL_BYTES;
      throw tooLarge("The tag, keys and properties have", draft.propertiesBytes, limit, "Move some into the body");
    }
    draft.sizeBytes = recordSizeBytes(draft);
    if (draft.sizeBytes > sizes.commitLog - BLANK_BYTES) {
      const remedy = "A record must fit in one CommitLog file: split the message";
      throw tooLarge("The whole record has", draft.sizeBytes, sizes.commitLog - BLANK_BYTES, remedy);
    }
  }

  private put(draft: Draft): AppendResult {
    const { log, index, watchers, settings } = this.core;
    const { topic, queueId, sizeBytes, tag, keys } = draft;
    index.reserve(keys.length);
    const queue = log.queueFor(topic, queueId);
    const physicalOffset = log.putMessage(draft, sizeBytes, queue, tagsCodeOf(draft, tag, settings.delayLevelsMs));
    if (keys.length > 0) index.put(topic, keys, physicalOffset, draft.storeTimestamp);

    if (settings.flush === "sync") watchers.notifyWhenDurable(queue);
    else watchers.notify(queue);
    this.appendedMessages += 1;
    this.appendedBytes += sizeBytes;
    this.isDiskFull = false;
    return { queueId, queueOffset: queue.nextOffset - 1, msgId: messageId(draft.storeHost, physicalOffset) };
  }

  private reserveFor(drafts: readonly Draft[]): void {
    const { log, index } = this.core;
    const counts = new Map<ConsumeQueue, number>();
    for (const { topic, queueId } of drafts) {
      const queue = log.queueFor(topic, queueId);
      counts.set(queue, (counts.get(queue) ?? 0) + 1);
    }
    index.reserve(drafts.reduce((sum, { keys }) => sum + keys.length, 0));
    log.writer.reserveFor(
      log.endOffset,
      drafts.map(({ sizeBytes }) => sizeBytes),
    );
    for (const [queue, count] of counts) queue.reserve(count);
  }

  private checkReserve(): void {
    const { reserve } = this.core;
    if (reserve.isShort) reserve.refill();
    if (reserve.isShort) throw Object.assign(new Error("No room for the store's reserve"), { code: "ENOSPC" });
  }

  private refusal(error: unknown): unknown {
    this.isDiskFull = isDiskFull(error);
    return toStoreError(error, this.core.settings.root);
  }

  private flushInBackground(): void {
    this.flushTimer = undefined;
    // A failure stops the store, and the next call reports it.
    this.core.flusher.sync().catch(() => {});
  }
}

/** Only what `encodeProperties` stores counts, and that is an object's own keys. */
function uniqueKeyOf({ properties }: MessageInput): string | undefined {
  return properties && Object.keys(properties).includes(PROPERTY.uniqueKey)
    ? properties[PROPERTY.uniqueKey]
    : undefined;
}

function park(draft: Draft, delayLevel: number): void {
  const properties = parseProperties(draft.properties)
    .set(PROPERTY.delayLevel, String(delayLevel))
    .set(PROPERTY.realTopic, draft.topic)
    .set(PROPERTY.realQueueId, String(draft.queueId));
  draft.properties = joinProperties(properties);
  draft.topic = SCHEDULE_TOPIC;
  draft.queueId = delayLevel - 1;
}

function tooLarge(what: string, bytes: number, limit: number, remedy: string): JettisonError {
  return new JettisonError("MESSAGE_TOO_LARGE", `${what} ${bytes} bytes, and the limit is ${limit}. ${remedy}.`);
}
