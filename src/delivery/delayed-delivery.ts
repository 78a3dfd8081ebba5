import { errorCode, errorMessage } from "../api/index.js";
import type { Catalog } from "../catalog/index.js";
import {
  joinProperties,
  parseProperties,
  PROPERTY,
  queueCount,
  type RecordCursor,
  SCHEDULE_TOPIC,
} from "../format/index.js";
import { type CommitLog, type ConsumeQueue, delayOfQueueMs, type Environment } from "../log/index.js";
import {
  type Appender,
  type EncodedMessage,
  isBeingRemoved,
  type MessageReader,
  type Watchers,
} from "../messages/index.js";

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
    private readonly env: Pick<Environment, "clock" | "logger" | "health">,
    private readonly delayLevelsMs: readonly number[],
    private readonly log: Pick<CommitLog, "queuesOf" | "sync">,
    private readonly catalog: Pick<Catalog, "topics" | "delayOffsets" | "comingFence">,
    private readonly reader: Pick<MessageReader, "readRecords">,
    private readonly appender: Pick<Appender, "writeAccepted">,
    private readonly watchers: Pick<Watchers, "wait">,
  ) {}

  start(): void {
    this.running = this.run();
  }

  /** Resolves once closing has ended the loop. */
  async stopped(): Promise<void> {
    await this.running;
  }

  private async run(): Promise<void> {
    const { health, logger, clock } = this.env;
    const { log, catalog } = this;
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
        const limitMs = waitMs === Infinity ? waitMs : Math.min(waitMs, MAX_WAIT_MS);
        await this.watchers.wait(SCHEDULE_TOPIC, undefined, limitMs, { keepAlive: false });
        continue;
      }
      // Invariant: a delivery is durable before the offset that passes it can be saved.
      await log.sync().catch(() => progress.clear());
      for (const [level, offset] of progress) catalog.delayOffsets.set(level, offset);
      await clock.nextTurn();
    }
  }

  /** Returns how long it is until this level needs another look. */
  private deliverDue(queue: ConsumeQueue, progress: Map<number, number>): number {
    const level = queue.queueId + 1;
    const offset = this.catalog.delayOffsets.offsets.get(level) ?? 0;
    const delayMs = delayOfQueueMs(this.delayLevelsMs, queue.queueId);
    const nowMs = this.env.clock.nowMs();
    let waitMs: number | undefined;
    const visit = (record: RecordCursor): void => {
      if (waitMs !== undefined) return;
      const leftMs = record.storeTimestamp + delayMs - nowMs;
      // As in RocketMQ, a time more than the whole delay ahead means that the clock was set back.
      if (leftMs > 0 && leftMs <= delayMs) waitMs = leftMs;
      else if (isBeingRemoved(record, this.catalog)) waitMs = RETRY_MS;
      else {
        this.deliver(record);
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
    const { nextOffset } = this.reader.readRecords(query, visit);
    if (waitMs === undefined && nextOffset > offset) {
      progress.set(level, nextOffset);
      this.isBehind.add(queue);
    } else this.isBehind.delete(queue);
    return waitMs ?? Infinity;
  }

  private deliver(record: RecordCursor): void {
    const properties = parseProperties(record.properties);
    const topic = properties.get(PROPERTY.realTopic) ?? "";
    const queueId = Math.abs(Number.parseInt(properties.get(PROPERTY.realQueueId) ?? "0")) || 0;
    for (const name of [PROPERTY.delayLevel, PROPERTY.realTopic, PROPERTY.realQueueId]) properties.delete(name);
    try {
      const { flag, sysFlag, bornTimestamp, bornHost, reconsumeTimes } = record;
      const message: EncodedMessage = {
        ...{ topic, flag, sysFlag, bornTimestamp, bornHost, reconsumeTimes },
        queueId: queueId % queueCount(this.catalog.topics.require(topic).config),
        body: record.region.range(record.bodyAt, record.bodyBytes),
        properties: joinProperties(properties),
      };
      this.appender.writeAccepted(message);
    } catch (error) {
      if (!PERMANENT_REFUSALS.includes(errorCode(error) ?? "")) throw error;
      const fields = { topic, physicalOffset: record.physicalOffset, reason: errorMessage(error) };
      this.env.logger.warn(fields, "Dropped a delayed message that its topic cannot take");
    }
  }
}
