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
