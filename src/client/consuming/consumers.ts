import { type ConsumeOptions, JettisonError, quote } from "../../api/index.js";
import { PROPERTY } from "../../format/index.js";
import {
  clientClosed,
  decodeBody,
  type Handlers,
  queueEntries,
  type QueueTable,
  RequestCode,
  textField,
} from "../../remoting/index.js";
import type { Context } from "../context.js";
import type { OnBroker } from "../options.js";
import { decompressed } from "../pull.js";
import { matchingQueues } from "../routes.js";
import type { RemoteMessage } from "../types.js";
import { GroupSession } from "./group-session.js";
import type { QueueFeed } from "./queue-feed.js";
import { Subscription } from "./subscription.js";

/** All the `consume` loops of one client. */
export class Consumers {
  private readonly sessions = new Map<string, GroupSession>();
  /** A group is joined again only once it has been left, or the farewell would undo the greeting. */
  private readonly leaving = new Set<Promise<unknown>>();
  private closed = false;

  /** What brokers tell their clients. */
  readonly handlers: Handlers = {
    [RequestCode.NOTIFY_CONSUMER_IDS_CHANGED]: (request) => {
      this.sessions.get(textField(request, "consumerGroup"))?.rebalanceSoon();
      return {};
    },
    [RequestCode.RESET_CONSUMER_CLIENT_OFFSET]: (request) => {
      const subscriptions = [...(this.sessions.get(textField(request, "group"))?.subscriptions ?? [])];
      const offsets = queueEntries(decodeBody<{ offsetTable?: QueueTable<number> }>(request).offsetTable);
      const byQueue = new Map(offsets.map(([at, offset]) => [`${at.topic} ${at.queueId} ${at.brokerName}`, offset]));
      for (const feed of subscriptions.flatMap(({ assignment }) => assignment.all())) {
        const offset = byQueue.get(`${feed.queue.topic} ${feed.queue.queueId} ${feed.queue.brokerName}`);
        if (offset !== undefined) feed.seek(offset);
      }
      return {};
    },
  };

  constructor(private readonly context: Context) {}

  /** The broker has forgotten our groups along with the connection. */
  onDisconnect(address: string): void {
    for (const session of this.sessions.values()) {
      session.membership.expire(address);
      session.rebalanceSoon();
    }
  }

  /** These topics' messages have been deleted or purged, so none that was pulled earlier may still be handed out. */
  discard(topics: readonly string[]): void {
    for (const { subscriptions, retries } of this.sessions.values()) {
      const affected = [...subscriptions].filter(({ topic }) => topics.includes(topic));
      if (affected.length === 0) continue;
      for (const feed of affected.flatMap(({ assignment }) => assignment.all())) feed.startOver();
      for (const feed of retries.all()) if (feed.head) feed.startOver();
    }
  }

  async *consume(options: ConsumeOptions & OnBroker): AsyncGenerator<RemoteMessage, void, undefined> {
    const subscription = new Subscription(this.context, options);
    const { signal } = options;
    if (signal?.aborted) return;
    const session = await this.join(subscription);
    const abort = (): void => subscription.end();
    signal?.addEventListener("abort", abort);
    try {
      while (!subscription.ending && !signal?.aborted) {
        const feed = nextFeed(session, subscription);
        const message = feed?.head;
        if (message) {
          const readable = message.compression ? await decompressed(message) : message;
          if (feed.head !== message) continue;
          yield readable.topic === subscription.topic ? readable : { ...readable, topic: subscription.topic };
          feed.handled(message);
          if (feed.queue.topic !== subscription.topic) for (const other of session.subscriptions) other.wakeup.notify();
        } else if (!subscription.follow && hasCaughtUp(session, subscription)) break;
        else await subscription.wakeup.wait();
      }
      if (subscription.ending?.error) throw subscription.ending.error;
    } finally {
      signal?.removeEventListener("abort", abort);
      await this.leave(session, subscription);
    }
  }

  /** A loop whose body is running ends when it next asks for a message. The one in its hands is not committed. */
  async close(): Promise<void> {
    this.closed = true;
    for (const session of [...this.sessions.values()]) {
      for (const subscription of [...session.subscriptions]) {
        subscription.end();
        void this.leave(session, subscription);
      }
    }
    await Promise.all(this.leaving);
  }

  private async join(subscription: Subscription): Promise<GroupSession> {
    const { topic, group, options } = subscription;
    subscription.route = await this.context.routes.refresh(topic);
    matchingQueues(subscription.route.readable, options);
    while (this.leaving.size > 0) await Promise.all(this.leaving);
    if (this.closed) throw clientClosed();

    const session = this.sessions.get(group) ?? new GroupSession(this.context, group);
    if ([...session.subscriptions].some((other) => other.overlaps(subscription))) {
      throw new JettisonError(
        "GROUP_BUSY",
        `This client already consumes ${quote(topic)} as ${quote(group)}. For another member, connect again.`,
      );
    }
    this.sessions.set(group, session);
    session.add(subscription);
    return session;
  }

  private async leave(session: GroupSession, subscription: Subscription): Promise<void> {
    if (!session.subscriptions.has(subscription)) return;
    session.remove(subscription);
    const isLast = session.subscriptions.size === 0;
    if (isLast) this.sessions.delete(subscription.group);
    const left = subscription.assignment
      .close()
      .then(() => (isLast ? session.close() : session.rebalanceSoon()))
      .finally(() => this.leaving.delete(left));
    this.leaving.add(left);
    await left;
  }
}

/** A retried message goes to the loop of the topic that it was first sent to. */
function nextFeed(session: GroupSession, subscription: Subscription): QueueFeed | undefined {
  const isOurs = ({ head }: QueueFeed): boolean =>
    !subscription.pinned && (head?.properties[PROPERTY.retryTopic] ?? subscription.topic) === subscription.topic;
  return session.retries.nextReady(isOurs) ?? subscription.assignment.nextReady();
}

function hasCaughtUp(session: GroupSession, subscription: Subscription): boolean {
  const retries = subscription.pinned ? [] : session.retries.all().filter(({ head }) => !head);
  return subscription.caughtUp && retries.every(({ caughtUp }) => caughtUp);
}
