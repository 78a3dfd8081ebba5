import { JettisonError, quote } from "../../api/index.js";
import { javaHash, RETRY_PREFIX } from "../../format/index.js";
import {
  booleanField,
  decodeBody,
  DIFFERENT_TOPICS_WARNING,
  encodeBody,
  ExtensionField,
  RequestCode,
} from "../../remoting/index.js";
import { attemptEach } from "../attempts.js";
import type { Context } from "../context.js";
import { tagExpression } from "../pull.js";

const HEARTBEAT_INTERVAL_MS = 20_000;

type Subscribed = { topic: string; tags: readonly string[] | undefined; filter?: string | undefined };

/** This client's place in one group, as the brokers see it. */
export class Membership {
  /** When the next heartbeat is due, for each broker that knows of us. */
  private readonly dueMs = new Map<string, number>();
  private topicsDiffer = false;

  constructor(
    private readonly context: Context,
    private readonly group: string,
  ) {}

  /** The broker has lost our last heartbeat; without an address, all brokers have an outdated one. */
  expire(address?: string): void {
    for (const known of this.dueMs.keys()) if (known === (address ?? known)) this.dueMs.set(known, -Infinity);
  }

  /** A loop reads named queues there. That takes no heartbeat, but the broker is to hear when we leave. */
  visit(address: string): void {
    if (!this.dueMs.has(address)) this.dueMs.set(address, -Infinity);
  }

  /**
   * Sends the heartbeats that are due, and only those: a heartbeat can make the broker notify the whole group, and
   * members that answered each notice with a heartbeat would never stop.
   */
  async announce(addresses: readonly string[], subscriptions: readonly Subscribed[]): Promise<void> {
    const { clock, remoting } = this.context;
    const due = addresses.filter((address) => (this.dueMs.get(address) ?? -Infinity) <= clock.monotonicMs());
    if (due.length === 0) return;
    const request = { code: RequestCode.HEART_BEAT, body: this.heartbeat(subscriptions) };
    for (const address of due) this.dueMs.set(address, clock.monotonicMs() + HEARTBEAT_INTERVAL_MS);
    const attempts = await attemptEach(due, (address) => remoting.call(address, request));
    for (const { subject, ok } of attempts) if (!ok) this.expire(subject);
    if (attempts.filter(({ ok }) => !ok).length === addresses.length) throw attempts[0]!.error;
  }

  /** The members' ids, from the first broker that answers and counts us among them. */
  async members(addresses: readonly string[]): Promise<string[]> {
    const request = { code: RequestCode.GET_CONSUMER_LIST_BY_GROUP, fields: { consumerGroup: this.group } };
    let cause: unknown;
    for (const address of addresses) {
      try {
        const response = await this.context.remoting.call(address, request);
        const ids = decodeBody<{ consumerIdList?: string[] }>(response).consumerIdList;
        this.noteTopics(booleanField(response, ExtensionField.topicsDiffer));
        if (ids?.includes(this.context.clientId)) return ids;
      } catch (error) {
        cause = error;
      }
      this.expire(address);
    }
    const message = `No broker lists this client as a member of ${quote(this.group)}. Check that the group exists.`;
    throw new JettisonError("REMOTE_ERROR", message, { cause });
  }

  /** A broker that cannot be told drops us when the connection ends. */
  async leave(): Promise<void> {
    const fields = { clientID: this.context.clientId, consumerGroup: this.group };
    const request = { code: RequestCode.UNREGISTER_CLIENT, fields };
    await attemptEach([...this.dueMs.keys()], (address) => this.context.remoting.call(address, request));
  }

  private noteTopics(differ: boolean): void {
    if (differ && !this.topicsDiffer) this.context.logger.warn({ group: this.group }, DIFFERENT_TOPICS_WARNING);
    this.topicsDiffer = differ;
  }

  private heartbeat(subscriptions: readonly Subscribed[]): Buffer {
    const all: Subscribed[] = [...subscriptions, { topic: RETRY_PREFIX + this.group, tags: undefined }];
    const subscriptionDataSet = all.map(({ topic, tags, filter }) => {
      const subString = filter ?? tagExpression(tags);
      const expressionType = filter === undefined ? "TAG" : "SQL92";
      const tagsSet = filter !== undefined || subString === "*" ? [] : tags!;
      const codeSet = tagsSet.map((tag) => javaHash(tag));
      // The lowest version: our pulls carry their own filter, and must not replace the one that Java members rely on.
      return { topic, subString, tagsSet, codeSet, expressionType, classFilterMode: false, subVersion: 0 };
    });
    const consumer = {
      groupName: this.group,
      consumeType: "CONSUME_PASSIVELY",
      messageModel: "CLUSTERING",
      consumeFromWhere: "CONSUME_FROM_FIRST_OFFSET",
      unitMode: false,
      subscriptionDataSet,
    };
    return encodeBody({ clientID: this.context.clientId, consumerDataSet: [consumer], producerDataSet: [] });
  }
}
