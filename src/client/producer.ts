import { checkArray, errorCode, type MessageInput, quote } from "../api/index.js";
import { sleep } from "../os/index.js";
import { expectSuccess, integerField, RemotingError, ResponseCode, textField } from "../remoting/index.js";
import { groupBy, mapLimited } from "./attempts.js";
import type { Context } from "./context.js";
import { isNetworkError } from "./name-servers.js";
import type { OnBroker } from "./options.js";
import { matchingQueues, onlyQueue, type Route, type RoutedQueue } from "./routes.js";
import { batchItemBytes, type Outgoing, prepare, sendRequest } from "./send-request.js";
import type { RemoteAppendResult } from "./types.js";

/** A Java broker holds a whole batch, once it is stored as records, to its limit for one message: 4 MiB. */
const MAX_BATCH = { bytes: 1024 * 1024, messages: 1024 };
const MIN_ATTEMPTS = 3;
const RETRY_STEP_MS = 50;
/** How long a broker that has failed is passed over, while there is another. */
const AVOID_MS = 5000;

const UNCONFIRMED = new Map<number, string>([
  [ResponseCode.FLUSH_DISK_TIMEOUT, "did not flush it in time"],
  [ResponseCode.SLAVE_NOT_AVAILABLE, "has no slave to copy it to"],
  [ResponseCode.FLUSH_SLAVE_TIMEOUT, "did not copy it to its slave in time"],
]);
/** Nothing was stored, and another broker, or a moment's wait, may help. */
const WORTH_RETRYING = new Set<number>([
  ResponseCode.SYSTEM_BUSY,
  ResponseCode.SERVICE_NOT_AVAILABLE,
  ResponseCode.TOPIC_NOT_EXIST,
  ResponseCode.GO_AWAY,
]);

export class Producer {
  private readonly turns = new Map<string, number>();
  private readonly avoidUntilMs = new Map<string, number>();
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(private readonly context: Context) {}

  async append(input: MessageInput & OnBroker): Promise<RemoteAppendResult> {
    const message = prepare(input);
    return (await this.track(this.place(message).then((queue) => this.deliver([message], queue))))[0]!;
  }

  async appendBatch(inputs: readonly (MessageInput & OnBroker)[]): Promise<RemoteAppendResult[]> {
    checkArray(inputs, "The batch");
    return this.track(this.deliverAll(Array.from(inputs, prepare)));
  }

  /** Waits for the appends that are under way, however they end. */
  async drain(): Promise<void> {
    await Promise.allSettled(this.underWay);
  }

  private track<Result>(sending: Promise<Result>): Promise<Result> {
    this.underWay.add(sending);
    return sending.finally(() => this.underWay.delete(sending));
  }

  private async deliverAll(messages: readonly Outgoing[]): Promise<RemoteAppendResult[]> {
    const placed: { message: Outgoing; queue: RoutedQueue; index: number }[] = [];
    for (const message of messages) placed.push({ message, queue: await this.place(message), index: placed.length });
    const results = new Array<RemoteAppendResult>(placed.length);
    const byQueue = groupBy(placed, ({ queue }) => `${queue.topic} ${queue.queueId} ${queue.brokerName}`);
    await mapLimited([...byQueue.values()], async (entries) => {
      let done = 0;
      for (const batch of splitIntoBatches(entries.map(({ message }) => message))) {
        for (const result of await this.deliver(batch, entries[0]!.queue)) results[entries[done++]!.index] = result;
      }
    });
    return results;
  }

  private place(message: Outgoing): Promise<RoutedQueue> {
    return this.context.routes.choose(message.topic, (route) => this.choose(route, message));
  }

  private choose(route: Route, wanted: Pick<Outgoing, "topic" | "queueId" | "brokerName">): RoutedQueue {
    if (wanted.queueId !== undefined) return onlyQueue(route.writable, wanted);
    let queues = matchingQueues(route.writable, wanted);
    if (this.avoidUntilMs.size > 0) {
      const nowMs = this.context.clock.monotonicMs();
      for (const [address, untilMs] of this.avoidUntilMs) if (untilMs <= nowMs) this.avoidUntilMs.delete(address);
      const healthy = queues.filter(({ address }) => !this.avoidUntilMs.has(address));
      if (healthy.length > 0) queues = healthy;
    }
    // A random start, so that short-lived clients do not all write to the first queue.
    const turn = this.turns.get(wanted.topic) ?? Math.floor(Math.random() * queues.length);
    this.turns.set(wanted.topic, turn + 1);
    return queues[turn % queues.length]!;
  }

  /** Tries three times, and goes on for one request timeout while the trouble is the network's. */
  private async deliver(messages: readonly Outgoing[], first: RoutedQueue): Promise<RemoteAppendResult[]> {
    const { clock, remoting, routes } = this.context;
    const deadlineMs = clock.monotonicMs() + remoting.timeoutMs;
    for (let attempt = 1, queue = first; ; attempt++) {
      try {
        return await this.send(messages, queue);
      } catch (error) {
        const isNetwork = isNetworkError(error);
        const refusedForNow = error instanceof RemotingError && WORTH_RETRYING.has(error.responseCode);
        if (attempt < MIN_ATTEMPTS ? !isNetwork && !refusedForNow : !isNetwork || clock.monotonicMs() > deadlineMs) {
          throw error;
        }
        this.avoidUntilMs.set(queue.address, clock.monotonicMs() + AVOID_MS);
        await sleep(clock, (attempt - 1) * RETRY_STEP_MS);
        const pinned = messages.some(({ queueId, brokerName }) => queueId !== undefined || brokerName !== undefined);
        try {
          const wanted = pinned ? first : { topic: first.topic, queueId: undefined };
          queue = this.choose(await routes.refresh(first.topic), wanted);
        } catch (routeError) {
          // A broker that is down has no route either. That must not be reported as a topic that does not exist.
          if (errorCode(routeError) === "CLIENT_CLOSED") throw routeError;
          if (!isNetwork) throw errorCode(routeError) === errorCode(error) ? routeError : error;
        }
      }
    }
  }

  private async send(messages: readonly Outgoing[], queue: RoutedQueue): Promise<RemoteAppendResult[]> {
    const { brokerName, address } = queue;
    const { remoting, clock } = this.context;
    const response = await remoting.request(address, sendRequest(messages, queue, clock.nowMs()));
    const doubt = UNCONFIRMED.get(response.code);
    if (doubt) {
      const message = `The broker ${quote(brokerName)} took the message but ${doubt}, so it may yet be lost.`;
      throw new RemotingError(response.code, "REMOTE_ERROR", message);
    }
    expectSuccess(response, address);
    const [queueId, firstOffset] = [integerField(response, "queueId"), integerField(response, "queueOffset")];
    const ids = textField(response, "msgId").split(",");
    return messages.map((_, index) => ({ queueId, queueOffset: firstOffset + index, msgId: ids[index]!, brokerName }));
  }
}

function splitIntoBatches(messages: readonly Outgoing[]): Outgoing[][] {
  const batches: Outgoing[][] = [];
  let roomBytes = 0;
  for (const message of messages) {
    const [last, bytes] = [batches.at(-1), batchItemBytes(message)];
    if (message.batchable && last?.[0]?.batchable && bytes <= roomBytes && last.length < MAX_BATCH.messages) {
      last.push(message);
      roomBytes -= bytes;
    } else {
      batches.push([message]);
      roomBytes = MAX_BATCH.bytes - bytes;
    }
  }
  return batches;
}
