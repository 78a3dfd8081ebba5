import { JettisonError, type QueueAddress, type QueueInfo, quote } from "../../api/index.js";
import { noSuchTopic } from "../../broker/index.js";
import { queueCount, type TopicConfig } from "../../format/index.js";
import { type Command, integerField, type MessageQueue, textField } from "../../remoting/index.js";
import type { Context } from "./context.js";

export function requireTopic(context: Context, name: string): TopicConfig {
  return context.catalog.topicConfig(name) ?? noSuchTopic(context, name);
}

export function checkQueueId(topic: string, queueId: number, queues: number): void {
  if (queueId >= 0 && queueId < queues) return;
  throw new JettisonError(
    "QUEUE_OUT_OF_RANGE",
    `Topic ${quote(topic)} has ${queues} queues here, numbered from 0, and no queue ${queueId}. Fetch its route again.`,
  );
}

export function queueOfRequest(request: Command): QueueAddress {
  return { topic: textField(request, "topic"), queueId: integerField(request, "queueId") };
}

export function queueExists({ catalog }: Context, { topic, queueId }: QueueAddress): boolean {
  const config = catalog.topicConfig(topic);
  return config !== undefined && queueId >= 0 && queueId < queueCount(config);
}

/** As in RocketMQ, a queue that does not exist is empty. */
export function queueInfoOf(context: Context, queue: QueueAddress): QueueInfo {
  if (queueExists(context, queue)) return context.reader.queueInfo(queue.topic, queue.queueId);
  return { queueId: queue.queueId, minOffset: 0, maxOffset: 0, bytes: 0, lastWriteMs: undefined };
}

export function messageQueues({ settings }: Context, topic: string, count: number): MessageQueue[] {
  return Array.from({ length: count }, (_, queueId) => ({ brokerName: settings.brokerName, queueId, topic }));
}
