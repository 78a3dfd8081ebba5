import { JettisonError, quote } from "../api/index.js";
import { checkTopicName, isSystemTopic, queueCount, SCHEDULE_TOPIC, type TopicConfig } from "../format/index.js";
import { isJavaOnly } from "./java-only-topics.js";

/** "fenced": a removal or expiry has taken or hidden some of the topics' messages, or copies of them. */
export type TopicEvent = { kind: "created" | "updated" | "hidden" | "deleted" | "fenced"; topics: string[] };

/** One life of a topic. A topic that is deleted and created again is another object. */
export class OpenTopic {
  /** Deletions that are asked for and not yet committed. While there is one, the topic takes no calls. */
  closings = 0;
  /** Counts writes and reads, to tell whether the topic is idle. */
  uses = 0;
  readonly isJavaOnly: boolean;
  private turns = 0;

  constructor(
    public config: TopicConfig,
    readonly isSystem: boolean,
  ) {
    this.isJavaOnly = isJavaOnly(config);
  }

  /** Whose turn it is, among appends that name no queue. */
  get nextQueueId(): number {
    return this.turns % (this.config.writeQueueNums || 1);
  }

  passTurn(): void {
    this.turns = this.nextQueueId + 1;
  }
}

/** The topics that callers see. A config gets here only once it is durable, and leaves at once when it is deleted. */
export class TopicDirectory {
  private readonly topics = new Map<string, OpenTopic>();
  private readonly brokerTopics = new Set<string>();
  private readonly listeners = new Set<(event: TopicEvent) => void>();

  isSystem(name: string): boolean {
    return isSystemTopic(name) || this.brokerTopics.has(name);
  }

  /** Refuses a name that is not valid, or is a system topic's. */
  checkOrdinary(name: string, action: string): void {
    checkTopicName(name);
    if (this.isSystem(name)) throw systemTopicRefusal(name, action);
  }

  /** Keeps these names, such as the cluster's and the broker's, from deletion, purge and sweep. */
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

  /** As `require`, for a write. */
  use(name: string): OpenTopic {
    const topic = this.require(name);
    topic.uses += 1;
    return topic;
  }

  noteRead(name: string): void {
    const topic = this.topics.get(name);
    if (topic !== undefined) topic.uses += 1;
  }

  configs(): TopicConfig[] {
    return [...this.topics.values()].filter((topic) => topic.closings === 0).map(({ config }) => config);
  }

  isClosing(name: string): boolean {
    return (this.topics.get(name)?.closings ?? 0) > 0;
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

  /** Called when a change of topics is durable, before the call that made it resolves. Returns the way to stop. */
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

export function topicInGrace(name: string): JettisonError {
  return new JettisonError(
    "TOPIC_EXISTS",
    `${quote(name)} is deleted, but its grace time is not over. Restore it, or delete it without a grace time.`,
  );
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
