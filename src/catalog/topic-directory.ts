import { JettisonError, quote } from "../api/index.js";
import {
  checkTopicName,
  isSystemTopic,
  LIGHT_QUEUE_PREFIX,
  queueCount,
  SCHEDULE_TOPIC,
  type TopicConfig,
} from "../format/index.js";
import type { TopicEvent } from "../store/broker-access.js";

/** One life of a topic. A topic that is deleted and created again is another object. */
export class OpenTopic {
  /** Whose turn it is, among appends that name no queue. */
  nextQueueId = 0;
  /** Deletions that are asked for and not yet committed. While there is one, the topic takes no calls. */
  closings = 0;
  readonly isJavaOnly: boolean;

  constructor(
    public config: TopicConfig,
    readonly isSystem: boolean,
  ) {
    this.isJavaOnly = isJavaOnly(config);
  }
}

/** Java indexes a topic of this kind in files that we neither read nor write. */
export function usesBatchQueues(config: TopicConfig | undefined): boolean {
  return config?.attributes["queue.type"] === "BatchCQ";
}

/** Recovery leaves the queues of such a topic to Java, so a message that we took for it would not survive a crash. */
export function isJavaOnly(config: TopicConfig): boolean {
  return usesBatchQueues(config) || config.topicName.startsWith(LIGHT_QUEUE_PREFIX);
}

/** The topics that callers see. A config gets here only once it is durable, and leaves at once when it is deleted. */
export class TopicDirectory {
  /** Names whose deletion or purge is under way, each with the fence that it is about to get. */
  readonly comingFences = new Map<string, number>();
  private readonly topics = new Map<string, OpenTopic>();
  private readonly brokerTopics = new Set<string>();
  private readonly listeners = new Set<(event: TopicEvent) => void>();

  isSystem(name: string): boolean {
    return isSystemTopic(name) || this.brokerTopics.has(name);
  }

  addSystemTopics(names: readonly string[]): void {
    for (const name of names) {
      this.brokerTopics.add(name);
      const topic = this.topics.get(name);
      if (topic !== undefined) this.topics.set(name, new OpenTopic(topic.config, true));
    }
  }

  find(name: string): OpenTopic | undefined {
    const topic = this.topics.get(name);
    return topic?.closings === 0 ? topic : undefined;
  }

  require(name: string): OpenTopic {
    const topic = this.find(name);
    if (topic !== undefined) return topic;
    checkTopicName(name);
    throw topicNotFound(name);
  }

  list(): OpenTopic[] {
    return [...this.topics.values()].filter((topic) => topic.closings === 0);
  }

  isClosing(name: string): boolean {
    return (this.topics.get(name)?.closings ?? 0) > 0;
  }

  /** True while the outcome of a deletion or purge that covers this record is open. */
  isAboutToFence(name: string, physicalOffset: number): boolean {
    return this.isClosing(name) || physicalOffset < (this.comingFences.get(name) ?? 0);
  }

  publish(config: TopicConfig): void {
    const name = config.topicName;
    const topic = this.topics.get(name);
    if (topic === undefined) this.topics.set(name, new OpenTopic(config, this.isSystem(name)));
    else topic.config = config;
  }

  /** Returns the way to open these topics again, which does nothing to one that was removed meanwhile. */
  close(names: readonly string[]): () => void {
    const topics = names.map((name) => this.topics.get(name)).filter((topic) => topic !== undefined);
    for (const topic of topics) topic.closings += 1;
    return () => topics.forEach((topic) => (topic.closings -= 1));
  }

  remove(name: string): void {
    this.topics.delete(name);
  }

  onEvent(listener: (event: TopicEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  announce(kind: TopicEvent["kind"], topics: string[]): void {
    if (topics.length > 0) for (const listener of [...this.listeners]) listener({ kind, topics });
  }
}

export function topicNotFound(name: string): JettisonError {
  return new JettisonError("TOPIC_NOT_FOUND", `There is no topic ${quote(name)}. Check the name, or create the topic.`);
}

export function queueOutOfRange(config: TopicConfig, queueId: unknown): JettisonError {
  const queues = queueCount(config);
  const remedy = queues === 0 ? "Give it a queue first." : `Give a queue id from 0 to ${queues - 1}.`;
  return new JettisonError(
    "QUEUE_OUT_OF_RANGE",
    `${quote(config.topicName)} has no queue ${quote(queueId)}. ${remedy}`,
  );
}

export function systemTopicRefusal(name: string, action: string): JettisonError {
  const remedy = name === SCHEDULE_TOPIC ? "It holds the delayed messages of all topics." : "Choose another topic.";
  return new JettisonError("SYSTEM_TOPIC", `Cannot ${action} ${quote(name)}: it is a system topic. ${remedy}`);
}

export function javaOnlyRefusal(name: string): JettisonError {
  const kind = name.startsWith(LIGHT_QUEUE_PREFIX) ? `light queues (${LIGHT_QUEUE_PREFIX})` : "batch queues";
  return new JettisonError(
    "UNSUPPORTED",
    `${quote(name)} uses ${kind}, which only RocketMQ serves. Use an ordinary topic.`,
  );
}
