import { errorCode, errorMessage, JettisonError, quote } from "../api/index.js";
import { decodeRecords, decompressBody, SYS_FLAG } from "../format/index.js";
import { ExtensionField, integerField, PullFlag, RequestCode, ResponseCode, responseError } from "../remoting/index.js";
import type { Context } from "./context.js";
import type { RoutedQueue } from "./routes.js";
import type { RemoteMessage, RemoteReadResult } from "./types.js";

export interface PullOptions {
  group: string;
  offset: number;
  max: number;
  /** Undefined matches all. */
  tags: readonly string[] | undefined;
  /** How long the broker may wait for a message. */
  holdMs: number;
  /** The caller keeps the messages for a while, and wants to hear when they are deleted. */
  takesNotices?: true;
}

/** Its messages are still compressed. `moved` means that the offset lies outside the queue. */
export type PullResult = RemoteReadResult & { moved: boolean };

const ANSWERS = new Set<number>([
  ResponseCode.SUCCESS,
  ResponseCode.PULL_NOT_FOUND,
  ResponseCode.PULL_RETRY_IMMEDIATELY,
  ResponseCode.PULL_OFFSET_MOVED,
]);
/** A Java broker looks at its held pulls only this often. */
const HOLD_SLACK_MS = 5000;
/** How Java's brokers and ours say it. */
const PAUSED = /subscription group no permission|pulling message is forbidden|is closed to consumers/;
/** A tag with a bar, or with white space or a control character at an end, would be misread in an expression. */
const PLAIN_TAG = /^[!-{}~](?:[^|]*[!-{}~])?$/;

export async function pull(context: Context, queue: RoutedQueue, options: PullOptions): Promise<PullResult> {
  const { tags, holdMs } = options;
  const fields = {
    consumerGroup: options.group,
    topic: queue.topic,
    queueId: queue.queueId,
    queueOffset: options.offset,
    maxMsgNums: options.max,
    sysFlag: PullFlag.SUBSCRIPTION | (holdMs > 0 ? PullFlag.SUSPEND : 0),
    commitOffset: 0,
    suspendTimeoutMillis: holdMs,
    subscription: tagExpression(tags),
    subVersion: 0,
    expressionType: "TAG",
    [ExtensionField.takesNotices]: options.takesNotices,
  };
  const timeoutMs = context.remoting.timeoutMs + (holdMs > 0 ? holdMs + HOLD_SLACK_MS : 0);
  const response = await context.remoting.request(queue.address, { code: RequestCode.PULL_MESSAGE, fields }, timeoutMs);
  if (!ANSWERS.has(response.code)) throw responseError(response, queue.address);
  const messages = toMessages(response.body, queue.brokerName);
  return {
    // The broker compares only the tags' hashes.
    messages: tags ? messages.filter(({ tag }) => tags.includes(tag ?? "")) : messages,
    nextOffset: integerField(response, "nextBeginOffset"),
    minOffset: integerField(response, "minOffset"),
    maxOffset: integerField(response, "maxOffset"),
    moved: response.code === ResponseCode.PULL_OFFSET_MOVED,
  };
}

/** An operator has closed the group, the topic or the broker to consumers. Its code is that of a refused account. */
export function isPaused(error: unknown): boolean {
  return errorCode(error) === "ACCESS_DENIED" && PAUSED.test(errorMessage(error));
}

export function tagList(tag: string | readonly string[] | undefined): string[] | undefined {
  return tag === undefined ? undefined : [tag].flat();
}

export function tagExpression(tags: readonly string[] | undefined): string {
  return tags?.every((tag) => PLAIN_TAG.test(tag)) ? tags.join("||") : "*";
}

export function toMessages(records: Buffer, brokerName: string): RemoteMessage[] {
  return decodeRecords(records).map((message) => Object.assign(message, { brokerName }));
}

export async function decompressed(message: RemoteMessage): Promise<RemoteMessage> {
  if (message.compression === undefined) return message;
  try {
    const sysFlag = message.sysFlag & ~(SYS_FLAG.compressed | SYS_FLAG.codecMask);
    return { ...message, body: await decompressBody(message), compression: undefined, sysFlag };
  } catch (cause) {
    const { topic, queueId, queueOffset, brokerName } = message;
    throw new JettisonError(
      cause instanceof JettisonError ? cause.code : "MALFORMED_DATA",
      `Cannot read offset ${queueOffset} of ${quote(topic)}, queue ${queueId}, on ${quote(brokerName)}. ` +
        `To skip it, go on from offset ${queueOffset + 1}. ${errorMessage(cause)}`,
      { cause },
    );
  }
}
