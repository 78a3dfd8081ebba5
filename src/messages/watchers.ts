import type { QueueAddress } from "../api/index.js";
import type { CommitLog, ConsumeQueue } from "../log/index.js";
import { type Clock, type WaitOptions, Wakeup } from "../os/index.js";

interface Watcher {
  wake: () => void;
}

/** Readers that wait for a message. Each is woken once, from a microtask, and then looks for itself. */
export class Watchers {
  /** By topic, then by queue id, where undefined stands for any queue. */
  private readonly byTopic = new Map<string, Map<number | undefined, Set<Watcher>>>();
  private readonly awaitingSync = new Set<ConsumeQueue>();

  constructor(
    private readonly clock: Clock,
    log: Pick<CommitLog, "onDurable">,
  ) {
    log.onDurable((physicalOffset) => this.onDurable(physicalOffset));
  }

  /** As `watch`, for a loop. */
  async wait(topic: string, queueId: number | undefined, limitMs: number, options: WaitOptions): Promise<void> {
    const wakeup = new Wakeup(this.clock);
    const stopWatching = this.watch(topic, queueId, wakeup.notify);
    await wakeup.wait(limitMs, options).finally(stopWatching);
  }

  /**
   * Calls `wake` when the queue, or without `queueId` any queue of the topic, has a new readable message. Also when
   * a group's offset there is moved, the topic is deleted or the store closes. Returns the way to cancel.
   */
  watch(topic: string, queueId: number | undefined, wake: () => void): () => void {
    const queues = this.byTopic.get(topic) ?? new Map<number | undefined, Set<Watcher>>();
    const watchers = queues.get(queueId) ?? new Set<Watcher>();
    const watcher = { wake };
    this.byTopic.set(topic, queues.set(queueId, watchers.add(watcher)));
    return () => {
      watcher.wake = () => {};
      watchers.delete(watcher);
      if (watchers.size === 0 && this.byTopic.get(topic)?.get(queueId) === watchers) this.wake(topic, queueId);
    };
  }

  notify({ topic, queueId }: QueueAddress): void {
    if (this.byTopic.size === 0 || !this.byTopic.has(topic)) return;
    this.wake(topic, queueId);
    this.wake(topic, undefined);
  }

  notifyWhenDurable(queue: ConsumeQueue): void {
    this.awaitingSync.add(queue);
  }

  private onDurable(physicalOffset: number): void {
    for (const queue of this.awaitingSync) {
      this.notify(queue);
      if (queue.lastRecordOffset < physicalOffset) this.awaitingSync.delete(queue);
    }
  }

  notifyTopic(topic: string): void {
    for (const queueId of this.byTopic.get(topic)?.keys() ?? []) this.wake(topic, queueId);
  }

  notifyAll(): void {
    for (const topic of this.byTopic.keys()) this.notifyTopic(topic);
  }

  private wake(topic: string, queueId: number | undefined): void {
    const queues = this.byTopic.get(topic);
    for (const watcher of queues?.get(queueId) ?? []) queueMicrotask(() => watcher.wake());
    if (queues?.delete(queueId) && queues.size === 0) this.byTopic.delete(topic);
  }
}
