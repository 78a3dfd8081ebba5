import { PERM_WRITE } from "../format/index.js";
import { MASTER_ID, type QueueData } from "../remoting/index.js";
import type { LiveBroker, TopicQueues, TopicTable } from "./types.js";

/** A Java broker has these two in its periodic table, and never in one that announces a change. */
const PERIODIC_MARKS = ["SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT"];
/** A table may be split over several requests. Between three marked ones lies a whole round, however it is split. */
const MISSES_BEFORE_REMOVAL = 3;
/** A Java broker gives up on a registration after 24 s, so none that was under way at a deletion arrives later. */
const LATE_REGISTRATION_MS = 30_000;

export function isPeriodicTable(topics: TopicTable): boolean {
  return PERIODIC_MARKS.every((name) => topics.has(name));
}

/** For each topic, the groups that hold it. The groups keep it up to date. */
export type TopicIndex = Map<string, Set<BrokerGroup>>;

/** The brokers that share a name, a master and its slaves, and the topics that they serve. */
export class BrokerGroup {
  readonly members = new Map<number, LiveBroker>();
  /** Set by an operator. It is kept apart from the topics, so that no registration can undo it. */
  writeWiped = false;
  /** A slave's table lags, so it counts only until a master's has been seen. */
  heardFromMaster = false;

  private readonly topics = new Map<string, { queues: TopicQueues; misses: number }>();
  /** Oldest first. */
  private readonly justDeleted = new Map<string, { counter: number; untilMs: number }>();

  constructor(
    readonly brokerName: string,
    public cluster: string,
    private readonly index: TopicIndex,
  ) {}

  get enableActingMaster(): boolean {
    return [...this.members.values()].some((member) => member.enableActingMaster);
  }

  topicNames(): string[] {
    return [...this.topics.keys()];
  }

  queueData(topic: string): QueueData {
    const { perm, ...counts } = this.topics.get(topic)!.queues;
    const readOnly = this.writeWiped || (!this.members.has(MASTER_ID) && this.enableActingMaster);
    return { brokerName: this.brokerName, perm: readOnly ? perm & ~PERM_WRITE : perm, ...counts };
  }

  put(topic: string, queues: TopicQueues): void {
    this.topics.set(topic, { queues, misses: 0 });
    this.justDeleted.delete(topic);
    const holders = this.index.get(topic);
    if (holders) holders.add(this);
    else this.index.set(topic, new Set([this]));
  }

  /** An operator's change, which the broker's next whole table undoes. */
  putByHand(topic: string, queues: TopicQueues): void {
    this.put(topic, queues);
    for (const member of this.members.values()) member.inStep = false;
  }

  remove(topic: string): void {
    this.topics.delete(topic);
    const holders = this.index.get(topic);
    if (holders?.delete(this) && holders.size === 0) this.index.delete(topic);
  }

  /** Takes a table that is known to be whole and current. */
  replace(topics: TopicTable): void {
    for (const topic of this.topics.keys()) if (!topics.has(topic)) this.remove(topic);
    for (const [topic, queues] of topics) this.put(topic, queues);
  }

  /** Takes a Java broker's table, which may be a part or out of date. Returns false if it held a topic back. */
  merge(topics: TopicTable, counter: number, nowMs: number): boolean {
    this.forgetOldDeletions(nowMs);
    let tookAll = true;
    for (const [topic, queues] of topics) {
      if (counter > (this.justDeleted.get(topic)?.counter ?? -Infinity)) this.put(topic, queues);
      else tookAll = false;
    }
    if (!isPeriodicTable(topics)) return tookAll;
    for (const [topic, entry] of this.topics) {
      if (!topics.has(topic) && ++entry.misses >= MISSES_BEFORE_REMOVAL) this.remove(topic);
    }
    return tookAll;
  }

  /** An operator's deletion. For a while, a table that is no newer than those seen so far does not undo it. */
  delete(topic: string, nowMs: number): void {
    this.remove(topic);
    this.forgetOldDeletions(nowMs);
    let counter = -Infinity;
    for (const member of this.members.values()) {
      counter = Math.max(counter, member.dataVersion.counter);
      member.inStep = false;
    }
    this.justDeleted.set(topic, { counter, untilMs: nowMs + LATE_REGISTRATION_MS });
  }

  private forgetOldDeletions(nowMs: number): void {
    for (const [topic, { untilMs }] of this.justDeleted) {
      if (untilMs > nowMs) return;
      this.justDeleted.delete(topic);
    }
  }
}
