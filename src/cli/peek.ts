import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { type ConsumeOptions, JettisonError, quote, type ReadOptions } from "../api/index.js";
import { type OnBroker, queueMatches, sum } from "../client/index.js";
import type { Backend, Queue, ReadMessage, TopicDetails } from "./backend.js";
import { fail } from "./exit.js";
import type { Target } from "./target.js";
import { requireTopic } from "./topic/select.js";

export interface PeekOptions extends Pick<ConsumeOptions, "topic" | "tag" | "filter" | "queueId">, OnBroker {
  from: "first" | "last" | number;
  follow: boolean;
  signal: AbortSignal;
}

/** Takes the messages. "unread" means that they went nowhere, and nor would any more. */
export type Sink = (messages: ReadMessage[]) => Promise<"more" | "enough" | "unread">;

interface Cursor {
  queue: Queue;
  offset: number;
  buffered: ReadMessage[];
}

const POLL_MS = 500;
/** Shared among the queues, so that memory does not grow with their number. */
const BUFFERED = { messages: 65_536, bytes: 32 * 1024 * 1024 };
const MAX_MESSAGES_PER_READ = 1024;

const keyOf = ({ brokerName, queueId }: Queue): string => `${brokerName} ${queueId}`;

/** Reads without a group, and so changes nothing. A store that is only read is a snapshot: following reopens it. */
export async function peek(target: Target, options: PeekOptions, sink: Sink): Promise<void> {
  const offsets = new Map<string, number>();
  let first: TopicDetails | undefined;
  const readNews = async (backend: Backend): Promise<boolean> => {
    const topic = await requireTopic(backend, options.topic, target.place);
    if (first && first.createdMs !== topic.createdMs) {
      throw new JettisonError("TOPIC_NOT_FOUND", `The topic ${quote(topic.name)} was deleted and created anew.`);
    }
    const cursors = chooseQueues(topic, options).map((queue) => ({
      queue,
      offset: offsets.get(keyOf(queue)) ?? startOffset(queue, first ? "first" : options.from),
      buffered: [],
    }));
    first ??= topic;
    const more = await merge(backend, cursors, options, sink);
    for (const { queue, offset } of cursors) offsets.set(keyOf(queue), offset);
    return more && options.follow;
  };
  const repeat = async (round: () => Promise<boolean>): Promise<void> => {
    while ((await round()) && (await sleep(POLL_MS, true, { signal: options.signal }).catch(() => false)));
  };
  if (target.remote) await target.use("look", (backend) => repeat(() => readNews(backend)));
  else await repeat(() => target.use("look", readNews));
}

function chooseQueues({ name, queueDetails }: TopicDetails, wanted: PeekOptions): Queue[] {
  const queues = queueDetails.filter((queue) => queueMatches(queue, wanted));
  if (queues.length > 0) return queues;
  throw new JettisonError("QUEUE_OUT_OF_RANGE", `There is no such queue. See \`jettison topic info ${name}\`.`);
}

function startOffset({ minOffset, maxOffset }: Queue, from: PeekOptions["from"]): number {
  if (from === "first") return minOffset;
  return from === "last" ? maxOffset : Math.min(Math.max(from, minOffset), maxOffset);
}

/** Passes on the queues' messages in the order in which they were stored. False if no more are wanted. */
async function merge(backend: Backend, cursors: Cursor[], options: PeekOptions, sink: Sink): Promise<boolean> {
  const hasUnread = ({ queue, offset }: Cursor): boolean => offset < queue.maxOffset;
  let active = cursors.filter(hasUnread);
  // One log has an exact order. Several have only their clocks in common, which may also step back.
  const severalLogs = new Set(active.map(({ queue }) => queue.brokerName)).size > 1;
  const order = (a: ReadMessage, b: ReadMessage): number =>
    (severalLogs ? a.storeTimestamp - b.storeTimestamp : 0) || a.physicalOffset - b.physicalOffset;
  const limits = {
    max: Math.min(MAX_MESSAGES_PER_READ, Math.ceil(BUFFERED.messages / active.length)),
    maxBytes: Math.ceil(BUFFERED.bytes / active.length),
  };
  const isFull = ({ buffered }: Cursor): boolean => sum(buffered, ({ body }) => body.length) >= limits.maxBytes;
  while (active.length > 0) {
    for (const cursor of active) {
      while (cursor.buffered.length < limits.max / 2 && hasUnread(cursor) && !isFull(cursor)) {
        await refill(backend, cursor, { topic: options.topic, tag: options.tag, filter: options.filter, ...limits });
        if (options.filter === undefined) continue;
        // A filter may find nothing for a long time, in which the user can still interrupt.
        await nextTurn();
        if (options.signal.aborted) return false;
      }
    }
    // Nothing that is still unread can come before the earliest of the last buffered messages.
    const lasts = active.filter(hasUnread).map(({ buffered }) => buffered.at(-1)!);
    const horizon = lasts.sort(order)[0];
    const ready = active.flatMap(({ buffered }) =>
      buffered.splice(0, horizon ? buffered.findLastIndex((message) => order(message, horizon) <= 0) + 1 : Infinity),
    );
    if ((await sink(ready.sort(order))) !== "more" || options.signal.aborted) return false;
    active = active.filter((cursor) => cursor.buffered.length > 0 || hasUnread(cursor));
  }
  return true;
}

async function refill(backend: Backend, cursor: Cursor, wanted: Omit<ReadOptions, "queueId">): Promise<void> {
  const { queueId, brokerName, maxOffset } = cursor.queue;
  const { offset } = cursor;
  const result = await backend.read({ ...wanted, queueId, brokerName, offset });
  const { messages, nextOffset } = result;
  for (const queueOffset of "damaged" in result ? result.damaged : []) {
    fail(`The message at offset ${queueOffset} of queue ${queueId} is damaged. Run \`jettison store verify\`.`);
  }
  cursor.buffered.push(...messages);
  cursor.offset = nextOffset > offset ? nextOffset : maxOffset;
}
