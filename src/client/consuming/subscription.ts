import { type ConsumeOptions, errorCode } from "../../api/index.js";
import { checkTopicName } from "../../format/index.js";
import { checkFilter } from "../../messages/index.js";
import { Wakeup } from "../../os/index.js";
import { RequestCode } from "../../remoting/index.js";
import { attemptEach } from "../attempts.js";
import type { Context } from "../context.js";
import { checkRemoteOptions, type OnBroker } from "../options.js";
import { isPaused, tagList } from "../pull.js";
import { queueMatches, type Route, topicNotFound } from "../routes.js";
import { Assignment } from "./assignment.js";

/** Waiting does not cure these. */
const FATAL = new Set(["ACCESS_DENIED", "GROUP_NOT_FOUND", "MALFORMED_DATA", "UNSUPPORTED", "CLIENT_CLOSED"]);
/** A loop that is to end once it has caught up must not wait for ever for a broker. */
const MAX_FAILURES_WITHOUT_FOLLOW = 5;

/** The state of one `consume` loop. */
export class Subscription {
  readonly topic: string;
  readonly group: string;
  readonly tags: readonly string[] | undefined;
  readonly filter: string | undefined;
  readonly follow: boolean;
  readonly assignment: Assignment;
  readonly wakeup: Wakeup;
  /** The last one known. It is kept while the topic has none, as when its broker restarts. */
  route: Route | undefined;
  /** Set once, when the loop has to end. */
  ending: { error: Error | undefined } | undefined;
  /** A rebalance has said which queues are its own. */
  assigned = false;
  /** Those who have just said that the topic is missing, while its brokers are being asked. */
  private readonly doubts = new Set<string>();

  constructor(
    private readonly context: Context,
    readonly options: ConsumeOptions & OnBroker,
  ) {
    const { topic, group, filter, from = "first", follow = true } = checkRemoteOptions("consume", options);
    checkFilter(filter);
    checkTopicName(topic);
    this.topic = topic;
    this.group = group;
    this.tags = tagList(options.tag);
    this.filter = filter;
    this.follow = follow;
    this.wakeup = new Wakeup(context.clock);
    this.assignment = new Assignment(context, {
      group,
      from,
      follow,
      tags: this.tags,
      filter,
      onProgress: () => this.wakeup.notify(),
      onError: (feed, error, failures) => {
        if (errorCode(error) !== "TOPIC_NOT_FOUND") return this.failed(error, failures);
        this.assignment.forget(feed);
        void this.endIfDeleted(feed.queue.address);
      },
    });
  }

  /** It reads the queues that it was told to, whoever else does. */
  get pinned(): boolean {
    return this.options.queueId !== undefined || this.options.brokerName !== undefined;
  }

  get caughtUp(): boolean {
    return this.assigned && this.doubts.size === 0 && this.assignment.all().every(({ caughtUp }) => caughtUp);
  }

  fits({ readable }: Route): boolean {
    return !this.pinned || readable.some((queue) => queueMatches(queue, this.options));
  }

  /** Could the two be given the same queue? */
  overlaps(other: Subscription): boolean {
    const { topic, queueId = other.options.queueId, brokerName = other.options.brokerName } = this.options;
    return topic === other.topic && queueMatches({ queueId, brokerName }, other.options);
  }

  end(error?: Error): void {
    this.ending ??= { error };
    this.wakeup.notify();
  }

  /** Ends the loop, unless it is worth trying again. */
  failed(error: unknown, failures: number): void {
    const givesUp = !this.follow && failures >= MAX_FAILURES_WITHOUT_FOLLOW;
    if (givesUp || (FATAL.has(errorCode(error) ?? "") && !isPaused(error))) return this.end(error as Error);
    const level = failures === 1 ? "warn" : "debug";
    this.context.logger[level]({ err: error, topic: this.topic, group: this.group }, "Cannot consume; trying again");
  }

  /** Only its brokers can say that a topic is gone: a name server says the same while they are merely down. */
  async endIfDeleted(reporter: string): Promise<void> {
    if (this.doubts.has(reporter)) return;
    this.doubts.add(reporter);
    const request = { code: RequestCode.GET_TOPIC_STATS_INFO, fields: { topic: this.topic } };
    const wanted = { brokerName: this.options.brokerName };
    const brokers = this.route!.brokers.filter((broker) => queueMatches(broker, wanted));
    const answers = await attemptEach(brokers, ({ address }) => this.context.remoting.call(address, request));
    if (answers.every(({ error }) => errorCode(error) === "TOPIC_NOT_FOUND")) this.end(topicNotFound(this.topic));
    this.doubts.delete(reporter);
    this.wakeup.notify();
  }
}
