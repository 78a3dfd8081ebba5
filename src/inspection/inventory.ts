import type { GroupInfo, HistoryEntry, QueueInfo, TopicInfo, TopicSummary, UnusedTopic } from "../api/index.js";
import { isValidTopicName, PERM_INHERIT, queueCount, type TopicConfig } from "../format/index.js";
import type { Reading } from "../messages/index.js";
import { findUnusedTopics, sizeOfTopic } from "../removal/index.js";
import type { Core } from "../store/core.js";

const byName = (left: { name: string }, right: { name: string }): number => (left.name < right.name ? -1 : 1);

/** What the store has, as plain data. */
export class Inventory {
  constructor(
    private readonly core: Core,
    private readonly reading: Reading,
  ) {}

  listTopics(): TopicSummary[] {
    return this.core.topics
      .list()
      .map(({ config }) => this.summary(config))
      .sort(byName);
  }

  summary(config: TopicConfig): TopicSummary {
    const { log, ledger, offsets, topics } = this.core;
    const name = config.topicName;
    const known = ledger.of(name);
    const { messages, bytes } = sizeOfTopic(this.core, name);
    return {
      name,
      queues: queueCount(config),
      messages,
      bytes,
      lastWriteMs: log.queuesOf(name).reduce((latest, queue) => Math.max(latest, queue.lastWriteMs), 0) || undefined,
      createdMs: known.created?.timeMs,
      groups: [...offsets.ofTopic(name).keys()].sort(),
      system: topics.isSystem(name) || this.isBrokersOwn(name),
      protected: known.protected ?? false,
      retentionMs: known.retentionMs,
    };
  }

  /** With no broker running, the inherit bit is what tells the topics that one named after itself and its cluster. */
  private isBrokersOwn(name: string): boolean {
    const config = this.core.topicConfigs.configs.get(name.replace(/_REPLY_TOPIC$/, ""));
    return config !== undefined && (config.perm & PERM_INHERIT) !== 0;
  }

  topicInfo(name: string): TopicInfo | undefined {
    const config = this.reading.findConfig(name);
    if (config === undefined) return undefined;
    const summary = this.summary(config);
    const queueDetails = this.reading.queueIdsOf(config).map((queueId) => this.queueInfo(name, queueId));
    const lag = summary.groups.map((group) => {
      const unread = queueDetails.reduce(
        (sum, queue) => sum + unreadOf(queue, this.core.offsets.get(name, group, queue.queueId)),
        0,
      );
      return { group, unread };
    });
    return { ...summary, queueDetails, lag };
  }

  queueInfo(topic: string, queueId: number): QueueInfo {
    const queue = this.core.log.findQueue(topic, queueId);
    const bounds = this.reading.reader.bounds(queue);
    const bytes = bounds.minOffset === queue?.nextOffset ? 0 : (queue?.bytes ?? 0);
    return { queueId, ...bounds, bytes, lastWriteMs: queue?.lastWriteMs || undefined };
  }

  listGroups(): GroupInfo[] {
    const { offsets, groups, log } = this.core;
    const infos = new Map<string, GroupInfo>(
      groups.list().map(({ groupName: name }) => [name, { name, unread: 0, offsets: [] }]),
    );
    for (const { topic, group, offsets: byQueue } of offsets.entries()) {
      if (!isValidTopicName(topic) || this.reading.findConfig(topic) === undefined) continue;
      const info = infos.get(group) ?? { name: group, unread: 0, offsets: [] };
      infos.set(group, info);
      // A queue that the group has not begun counts as unread.
      const queueIds = new Set([...byQueue.keys(), ...(log.topicQueueTable.get(topic)?.keys() ?? [])]);
      for (const queueId of [...queueIds].sort((left, right) => left - right)) {
        const queue = this.queueInfo(topic, queueId);
        const unread = unreadOf(queue, byQueue.get(queueId));
        info.offsets.push({
          topic,
          queueId,
          offset: byQueue.get(queueId) ?? queue.minOffset,
          maxOffset: queue.maxOffset,
          unread,
        });
        info.unread += unread;
      }
    }
    return [...infos.values()].sort(byName);
  }

  listUnusedTopics(): UnusedTopic[] {
    return findUnusedTopics(this.core)
      .map((name) => ({ name, ...sizeOfTopic(this.core, name) }))
      .sort(byName);
  }

  /** `hasFiles` tells whether a topic's latest removal still waits for its queue files to go. */
  history(only: string | undefined, hasFiles: (topic: string) => boolean): HistoryEntry[] {
    const { ledger } = this.core;
    const entries = ledger.history.filter(({ topic }) => only === undefined || topic === only);
    const latestSeq = new Map(entries.map(({ topic, seq }) => [topic, seq]));
    return entries.map(({ topic, kind: action, timeMs, caller, queues, messages, bytes, seq }) => {
      const { eraseSeq, erasedSeq } = ledger.of(topic);
      const isReclaimed = latestSeq.get(topic) !== seq || !hasFiles(topic);
      const state = !isReclaimed ? "unreadable" : seq <= erasedSeq ? "erased" : "reclaimed";
      return {
        topic,
        action,
        timeMs,
        caller,
        queues,
        messages,
        bytes,
        state,
        erasing: seq > erasedSeq && seq <= eraseSeq,
      };
    });
  }
}

function unreadOf({ minOffset, maxOffset }: QueueInfo, offset = 0): number {
  return Math.max(0, maxOffset - Math.max(minOffset, offset));
}
