import { setTimeout as sleep } from "node:timers/promises";
import { JettisonError, quote } from "../api/index.js";
import type { Backend, Queue, ReadMessage, TopicDetails } from "./backend.js";
import { fail } from "./exit.js";
import type { Target } from "./target.js";
import { requireTopic } from "./topic/select.js";

export interface PeekOptions {
  topic: string;
  tag: string[] | undefined;
  queueId: number | undefined;
  brokerName?: string | undefined;
  from: "first" | "last" | number;
  follow: boolean;
  signal: AbortSignal;
}

/** Takes the messages, and tells whether it wants more. */
export type Sink = (messages: ReadMessage[]) => Promise<boolean>;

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

function chooseQueues({ name, queueDetails }: TopicDetails, { queueId, brokerName }: PeekOptions): Queue[] {
  const queues = queueDetails.filter(
    (queue) => (queueId ?? queue.queueId) === queue.queueId && (brokerName ?? queue.brokerName) === queue.brokerName,
  );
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
  while (active.length > 0) {
    for (const cursor of active) {
      while (cursor.buffered.length < limits.max / 2 && hasUnread(cursor) && !isFull(cursor, limits.maxBytes)) {
        await refill(backend, cursor, options, limits);
      }
    }
    // Nothing that is still unread can come before the earliest of the last buffered messages.
    const lasts = active.filter(hasUnread).map(({ buffered }) => buffered.at(-1)!);
    const horizon = lasts.sort(order)[0];
    const ready = active.flatMap(({ buffered }) =>
      buffered.splice(0, horizon ? buffered.findLastIndex((message) => order(message, horizon) <= 0) + 1 : Infinity),
    );
    if (!(await sink(ready.sort(order))) || options.signal.aborted) return false;
    active = active.filter((cursor) => cursor.buffered.length > 0 || hasUnread(cursor));
  }
  return true;
}

function isFull({ buffered }: Cursor, maxBytes: number): boolean {
  return buffered.reduce((total, { body }) => total + body.length, 0) >= maxBytes;
}

async function refill(
  backend: Backend,
  cursor: Cursor,
  { topic, tag }: PeekOptions,
  limits: { max: number; maxBytes: number },
): Promise<void> {
  const { queueId, brokerName, maxOffset } = cursor.queue;
  const { offset } = cursor;
  const result = await backend.read({ topic, queueId, brokerName, offset, tag, ...limits });
  const { messages, nextOffset } = result;
  for (const queueOffset of "damaged" in result ? result.damaged : []) {
    fail(`The message at offset ${queueOffset} of queue ${queueId} is damaged. Run \`jettison store verify\`.`);
  }
  cursor.buffered.push(...messages);
  cursor.offset = nextOffset > offset ? nextOffset : maxOffset;
}
