import { checkNumber, type ConsumeOptions, JettisonError, quote } from "../../api/index.js";
import { isGroupTopic, PROPERTY } from "../../format/index.js";
import { Pacer } from "../../os/index.js";
import {
  booleanField,
  clientClosed,
  decodeBody,
  ExtensionCode,
  ExtensionField,
  type ExtensionRequest,
  type Handlers,
  queueEntries,
  type QueueTable,
  RequestCode,
  textField,
} from "../../remoting/index.js";
import type { Context } from "../context.js";
import { askOffset, storeOffset } from "../offsets.js";
import { checkRemoteOptions, type OnBroker } from "../options.js";
import { decompressed } from "../pull.js";
import { matchingQueues, queueMatches, type RoutedQueue } from "../routes.js";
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
      const offsets = queueEntries(decodeBody<{ offsetTable?: QueueTable<number> }>(request).offsetTable);
      const byQueue = new Map(offsets.map(([at, offset]) => [`${at.topic} ${at.queueId} ${at.brokerName}`, offset]));
      for (const feed of this.feeds(textField(request, "group"))) {
        const offset = byQueue.get(`${feed.queue.topic} ${feed.queue.queueId} ${feed.queue.brokerName}`);
        if (offset !== undefined) feed.seek(offset);
      }
      return {};
    },
    [ExtensionCode.PULL_AGAIN]: (request) => {
      const { topic, group } = decodeBody<ExtensionRequest<"PULL_AGAIN">>(request);
      for (const feed of this.feeds(group)) if (feed.queue.topic === topic) feed.pullAgain();
      return {};
    },
  };

  constructor(private readonly context: Context) {}

  /** The broker has forgotten our groups along with the connection, and can no longer tell us of a deletion. */
  onDisconnect(address: string): void {
    for (const session of this.sessions.values()) {
      session.membership.expire(address);
      session.rebalanceSoon();
    }
    for (const feed of this.feeds()) if (feed.queue.address === address) feed.pullAgain();
  }

  /** This client has deleted or purged these topics. Not every broker says so, nor that their copies are gone too. */
  discard(topics: readonly string[]): void {
    const names = new Set(topics);
    for (const feed of this.feeds()) {
      if (names.has(feed.queue.topic)) feed.startOver();
      else if (isGroupTopic(feed.queue.topic)) feed.pullAgain();
    }
  }

  runs(group: string): boolean {
    return this.sessions.has(group);
  }

  async commitOffset(given: unknown): Promise<void> {
    const options = checkRemoteOptions("commitOffset", given);
    const { topic, group, offset } = options;
    const queue = await this.context.routes.queue(options);
    // A loop that acknowledges its own message by hand moves nobody, and a retry's offset is not one of this queue.
    const holder = this.feeds(group).find(
      ({ queue: own, inHand }) =>
        queueMatches(own, queue) && inHand?.topic === topic && inHand.message.queueOffset === offset - 1,
    );
    holder?.handled(holder.head!);
    if (holder && ((await holder.commit(offset)) || holder.queue.topic !== topic)) return;

    // A Java broker would take an offset past the queue's end, and the group would then skip messages.
    checkNumber(offset, "offset", 0, await askOffset(this.context, queue, RequestCode.GET_MAX_OFFSET));
    await this.move(queue, group, offset);
  }

  async move(queue: RoutedQueue, group: string, offset: number): Promise<void> {
    const reply = await storeOffset(this.context, queue, { group, offset, isMove: true });
    if (booleanField(reply, ExtensionField.isMove)) return;
    // This broker moves no consumers, so only our own can follow.
    for (const feed of this.feeds(group))
      if (feed.queue.topic === queue.topic && queueMatches(feed.queue, queue)) feed.seek(offset);
  }

  async *consume(options: ConsumeOptions & OnBroker): AsyncGenerator<RemoteMessage, void, undefined> {
    const subscription = new Subscription(this.context, options);
    const { signal } = options;
    if (signal?.aborted) return;
    const session = await this.join(subscription);
    const abort = (): void => subscription.end();
    signal?.addEventListener("abort", abort);
    const pacer = new Pacer(this.context.clock);
    try {
      while (!subscription.ending && !signal?.aborted) {
        const feed = nextFeed(session, subscription);
        const message = feed?.head;
        if (message) {
          const readable = message.compression ? await decompressed(message) : message;
          if (feed.head !== message) continue;
          feed.handOut(message, subscription.topic);
          yield readable.topic === subscription.topic ? readable : { ...readable, topic: subscription.topic };
          feed.handled(message);
          if (feed.queue.topic !== subscription.topic) for (const other of session.subscriptions) other.wakeup.notify();
          // A body that never waits for anything would otherwise keep the brokers' notices from being read.
          if (pacer.isDue) await pacer.giveWay();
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

  /** Of one group, or of all. */
  private feeds(group?: string): QueueFeed[] {
    const sessions = group === undefined ? [...this.sessions.values()] : [this.sessions.get(group) ?? []].flat();
    return sessions.flatMap(({ assignments }) => assignments.flatMap((assignment) => assignment.all()));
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
