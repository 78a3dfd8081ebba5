import { JettisonError, quote } from "../api/index.js";

export const SCHEDULE_TOPIC = "SCHEDULE_TOPIC_XXXX";
/** Where RocketMQ 5 parks timer messages, and where any RocketMQ keeps the messages of open transactions. */
export const TIMER_TOPIC = "rmq_sys_wheel_timer";
export const HALF_TOPIC = "RMQ_SYS_TRANS_HALF_TOPIC";
export const RETRY_PREFIX = "%RETRY%";
export const DEAD_LETTER_PREFIX = "%DLQ%";
/** Java's light queues index other topics' records, and have no config. */
export const LIGHT_QUEUE_PREFIX = "%LMQ%";

const MAX_TOPIC_LENGTH = 127;
const MAX_GROUP_TOPIC_LENGTH = 255;

const NAME = /^[\w%|-]+$/;
/** Brokers join a group and a topic with "+" in the name of a pop-retry topic. */
const GROUP_TOPIC_NAME = /^[\w%|+-]+$/;

const SYSTEM_TOPICS = new Set([
  SCHEDULE_TOPIC,
  "TBW102",
  "BenchmarkTest",
  "RMQ_SYS_TRACE_TOPIC",
  "CHECKPOINT_TOPIC",
  HALF_TOPIC,
  "RMQ_SYS_TRANS_OP_HALF_TOPIC",
  "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC",
  "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC",
  "TRANS_CHECK_MAX_TIME_TOPIC",
  "SELF_TEST_TOPIC",
  "OFFSET_MOVED_EVENT",
]);

/** The topics that every RocketMQ broker reserves. A broker adds those named after itself and its cluster. */
export function isSystemTopic(name: string): boolean {
  return SYSTEM_TOPICS.has(name) || name.startsWith("rmq_sys_");
}

/** Nothing in these is the broker's own, so their records' properties are no more than a client's word. */
export function isOpenSystemTopic(name: string): boolean {
  return name === "RMQ_SYS_TRACE_TOPIC" || name === "BenchmarkTest";
}

/** A consumer group's retry or dead-letter topic. Its messages are copies of other topics' messages. */
export function isGroupTopic(name: string): boolean {
  return name.startsWith(RETRY_PREFIX) || name.startsWith(DEAD_LETTER_PREFIX);
}

/**
 * The names of a group's retry and dead-letter topics, whether they exist or not, and its pop-retry topics among `known`.
 * RocketMQ's older form of those, `%RETRY%group_topic`, could be another group's, and is left out.
 */
export function groupTopicNames(group: string, known: Iterable<string>): string[] {
  const popRetries = [...known].filter((name) => name.startsWith(`${RETRY_PREFIX}${group}+`));
  return [RETRY_PREFIX + group, DEAD_LETTER_PREFIX + group, ...new Set(popRetries)].filter(isValidTopicName);
}

/** A valid name is also safe as one part of a path. */
export function isValidTopicName(name: unknown): name is string {
  if (typeof name !== "string") return false;
  if (isGroupTopic(name)) return name.length <= MAX_GROUP_TOPIC_LENGTH && GROUP_TOPIC_NAME.test(name);
  return name.length <= MAX_TOPIC_LENGTH && NAME.test(name);
}

export function checkTopicName(name: unknown): asserts name is string {
  if (isValidTopicName(name)) return;
  throw new JettisonError(
    "INVALID_TOPIC_NAME",
    `${quote(name)} is not a topic name. Use 1 to ${MAX_TOPIC_LENGTH} ASCII letters, digits or the signs % | _ - ` +
      `(up to ${MAX_GROUP_TOPIC_LENGTH} for a retry or dead-letter topic).`,
  );
}
