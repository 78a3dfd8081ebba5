import { asNumber, asObject } from "./fastjson/fields.js";

export const PERM_INHERIT = 1;
export const PERM_WRITE = 2;
export const PERM_READ = 4;

export { MAX_QUEUES_PER_TOPIC } from "../api/index.js";

/** A topic's entry in `topics.json`, and on the wire. */
export interface TopicConfig {
  readonly topicName: string;
  readonly readQueueNums: number;
  readonly writeQueueNums: number;
  readonly perm: number;
  readonly topicFilterType: string;
  readonly topicSysFlag: number;
  readonly order: boolean;
  readonly attributes: Readonly<Record<string, string>>;
}

/** A table's data version, in its file and on the wire. */
export type DataVersionFields = Record<"counter" | "stateVersion" | "timestamp", number>;

export function asDataVersion(value: unknown): DataVersionFields {
  const { counter, stateVersion, timestamp } = asObject(value, "dataVersion");
  return {
    counter: asNumber(counter, "counter", 0),
    stateVersion: asNumber(stateVersion, "stateVersion", 0),
    timestamp: asNumber(timestamp, "timestamp", 0),
  };
}

export function newTopicConfig(topicName: string, queues: number): TopicConfig {
  return {
    attributes: {},
    order: false,
    perm: PERM_READ | PERM_WRITE,
    readQueueNums: queues,
    topicFilterType: "SINGLE_TAG",
    topicName,
    topicSysFlag: 0,
    writeQueueNums: queues,
  };
}

/** Read and write counts differ while an operator drains queues. Both kinds of queue exist. */
export function queueCount(config: TopicConfig): number {
  return Math.max(config.readQueueNums, config.writeQueueNums);
}
