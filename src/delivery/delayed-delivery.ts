import { errorCode, errorMessage } from "../api/index.js";
import {
  joinProperties,
  parseProperties,
  PROPERTY,
  queueCount,
  type RecordCursor,
  SCHEDULE_TOPIC,
} from "../format/index.js";
import { type ConsumeQueue, delayOfQueueMs } from "../log/index.js";
import { type Appender, belongsToFenced, type QueueReader } from "../messages/index.js";
import type { WireMessage } from "../store/broker-access.js";
import type { Core } from "../store/core.js";

const BATCH_MESSAGES = 256;
const BATCH_BYTES = 1024 * 1024;
/** After an error, or while a deletion is undecided. */
const RETRY_MS = 100;
/** Timers run on the monotonic clock and due times on the wall clock, so no wait is longer than this. */
const MAX_WAIT_MS = 1000;
/** Any other error may pass, so the message waits. */
const PERMANENT_REFUSALS = [
  "TOPIC_NOT_FOUND",
  "INVALID_TOPIC_NAME",
  "QUEUE_OUT_OF_RANGE",
  "SYSTEM_TOPIC",
  "UNSUPPORTED",
  "MESSAGE_TOO_LARGE",
];

/** Appends parked messages to their real topics when they fall due. A crash can repeat the last second's. */
export class DelayedDelivery {
  private running: Promise<void> | undefined;
  private readonly isBehind = new Set<ConsumeQueue>();
  private lastError: string | undefined;

  constructor(
    private readonly core: Core,
    private readonly reader: QueueReader,
    private readonly appender: Appender,
  ) {}

  start(): void {
    this.running = this.run();
  }

  /** Resolves once closing has ended the loop. */
  async stopped(): Promise<void> {
    await this.running;
  }

  private async run(): Promise<void> {
    const { health, log, flusher, delayOffsets, logger } = this.core;
    while (!health.signal.aborted && health.failure === undefined) {
      const progress = new Map<number, number>();
      let waitMs = Infinity;
      for (const queue of log.queuesOf(SCHEDULE_TOPIC)) {
        try {
          waitMs = Math.min(waitMs, this.deliverDue(queue, progress));
        } catch (error) {
          if (errorMessage(error) !== this.lastError)
            logger.warn({ error: errorMessage(error) }, "Delayed delivery will be retried");
          this.lastError = errorMessage(error);
          waitMs = Math.min(waitMs, RETRY_MS);
        }
      }
      if (progress.size === 0) {
        await this.wait(waitMs);
        continue;
      }
      // Invariant: a delivery is durable before the offset that passes it can be saved.
      await flusher.sync().catch(() => progress.clear());
      for (const [level, offset] of progress) delayOffsets.set(level, offset);
      await this.core.clock.nextTurn();
    }
  }

  /** Returns how long it is until this level needs another look. */
  private deliverDue(queue: ConsumeQueue, progress: Map<number, number>): number {
    const { delayOffsets, settings, clock, topics } = this.core;
    const level = queue.queueId + 1;
    const offset = delayOffsets.offsets.get(level) ?? 0;
    const delayMs = delayOfQueueMs(settings.delayLevelsMs, queue.queueId);
    const nowMs = clock.nowMs();
    let waitMs: number | undefined;
    const visit = (record: RecordCursor): void => {
      if (waitMs !== undefined) return;
      const leftMs = record.storeTimestamp + delayMs - nowMs;
      // As in RocketMQ, a time more than the whole delay ahead means that the clock was set back.
      if (leftMs > 0 && leftMs <= delayMs) waitMs = leftMs;
      else if (belongsToFenced(record, (topic) => topics.isAboutToFence(topic, record.physicalOffset)))
        waitMs = RETRY_MS;
      else {
        this.deliver(record, nowMs);
        progress.set(level, record.queueOffset + 1);
      }
    };
    // Most looks find that nothing is due, which the first message tells.
    const max = this.isBehind.has(queue) ? BATCH_MESSAGES : 1;
    const query = {
      topic: SCHEDULE_TOPIC,
      queueId: queue.queueId,
      offset,
      max,
      maxBytes: BATCH_BYTES,
      tagsCodes: undefined,
    };
    const { nextOffset } = this.reader.read(query, visit);
    if (waitMs === undefined && nextOffset > offset) {
      progress.set(level, nextOffset);
      this.isBehind.add(queue);
    } else this.isBehind.delete(queue);
    return waitMs ?? Infinity;
  }

  private deliver(record: RecordCursor, nowMs: number): void {
    const properties = parseProperties(record.properties);
    const topic = properties.get(PROPERTY.realTopic) ?? "";
    const queueId = Math.abs(Number.parseInt(properties.get(PROPERTY.realQueueId) ?? "0")) || 0;
    for (const name of [PROPERTY.delayLevel, PROPERTY.realTopic, PROPERTY.realQueueId]) properties.delete(name);
    try {
      const { flag, sysFlag, bornTimestamp, bornHost, reconsumeTimes } = record;
      const message: WireMessage = {
        ...{ topic, flag, sysFlag, bornTimestamp, bornHost, reconsumeTimes },
        queueId: queueId % queueCount(this.core.topics.require(topic).config),
        body: record.region.range(record.bodyAt, record.bodyBytes),
        properties: joinProperties(properties),
      };
      this.appender.write(this.appender.draftOfWire(message, nowMs, Infinity));
    } catch (error) {
      if (!PERMANENT_REFUSALS.includes(errorCode(error) ?? "")) throw error;
      const fields = { topic, physicalOffset: record.physicalOffset, reason: errorMessage(error) };
      this.core.logger.warn(fields, "Dropped a delayed message that its topic cannot take");
    }
  }

  private wait(waitMs: number): Promise<void> {
    const { watchers, clock } = this.core;
    return new Promise((resolve) => {
      const finish = (): void => {
        stopWatching();
        timer?.cancel();
        resolve();
      };
      const stopWatching = watchers.watch(SCHEDULE_TOPIC, undefined, finish);
      const timer = waitMs === Infinity ? undefined : clock.after(Math.min(waitMs, MAX_WAIT_MS), finish);
    });
  }
}
