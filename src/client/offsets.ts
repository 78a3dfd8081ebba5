import { checkNumber, type OptionsOf } from "../api/index.js";
import {
  decodeBody,
  expectSuccess,
  integerField,
  type OutgoingFields,
  RequestCode,
  ResponseCode,
} from "../remoting/index.js";
import type { Context } from "./context.js";
import { checkRemoteOptions, type OnBroker } from "./options.js";
import type { RoutedQueue } from "./routes.js";

/** By "topic@group", and then by queue id. */
export type OffsetTable = Partial<Record<string, Partial<Record<string, number>>>>;

const ROCKETMQ_5_VERSION = 413;

/** Asks for the first offset, the end, or the offset at a time. */
export async function askOffset(
  { remoting }: Context,
  { address, topic, queueId }: RoutedQueue,
  code: number,
  fields?: OutgoingFields,
): Promise<number> {
  return integerField(await remoting.call(address, { code, fields: { topic, queueId, ...fields } }), "offset");
}

export async function storedOffset(context: Context, queue: RoutedQueue, group: string): Promise<number | undefined> {
  const { address, topic, queueId } = queue;
  const fields = { consumerGroup: group, topic, queueId, setZeroIfNotFound: false };
  const response = await context.remoting.request(address, { code: RequestCode.QUERY_CONSUMER_OFFSET, fields });
  if (response.code === ResponseCode.QUERY_NOT_FOUND) return undefined;
  const offset = integerField(expectSuccess(response, address), "offset");
  if (offset > 0 || response.version >= ROCKETMQ_5_VERSION) return offset;
  // RocketMQ 4 also answers 0 when it has no offset.
  return (await offsetTable(context, address))[`${topic}@${group}`]?.[queueId];
}

export async function offsetTable({ remoting }: Context, address: string): Promise<OffsetTable> {
  const response = await remoting.call(address, { code: RequestCode.GET_ALL_CONSUMER_OFFSET });
  return decodeBody<{ offsetTable?: OffsetTable }>(response).offsetTable ?? {};
}

/** Of a group's first offsets on a topic, a Java broker can lose all but one if they arrive together. So one leads. */
export async function storeOffset(context: Context, queue: RoutedQueue, group: string, offset: number): Promise<void> {
  const key = `${queue.topic} ${group} ${queue.address}`;
  const leader = context.leadingCommits.get(key);
  if (leader) return leader.then(() => sendOffset(context, queue, group, offset));
  const sent = sendOffset(context, queue, group, offset);
  const settled = Promise.allSettled([sent]).then(() => context.leadingCommits.delete(key));
  context.leadingCommits.set(key, settled);
  return sent;
}

async function sendOffset(context: Context, queue: RoutedQueue, group: string, offset: number): Promise<void> {
  const { address, topic, queueId } = queue;
  const fields = { consumerGroup: group, topic, queueId, commitOffset: offset };
  const request = { code: RequestCode.UPDATE_CONSUMER_OFFSET, fields };
  const response = await context.remoting.request(address, request);
  if (response.code !== ResponseCode.SUBSCRIPTION_GROUP_NOT_EXIST) return void expectSuccess(response, address);
  // RocketMQ 5 takes no offset for a new group, but creates the group, if it may, when it is asked about it.
  await context.remoting.request(address, { code: RequestCode.GET_SUBSCRIPTIONGROUP_CONFIG, fields: { group } });
  await context.remoting.call(address, request);
}

/** A Java broker would take an offset past the queue's end, and the group would then skip messages. */
export async function commitOffset(context: Context, options: OptionsOf<"commitOffset"> & OnBroker): Promise<void> {
  const { group, offset } = checkRemoteOptions("commitOffset", options);
  const queue = await context.routes.queue(options);
  checkNumber(offset, "offset", 0, await askOffset(context, queue, RequestCode.GET_MAX_OFFSET));
  await storeOffset(context, queue, group, offset);
}

export async function committedOffset(context: Context, given: unknown): Promise<number | undefined> {
  const options = checkRemoteOptions("committedOffset", given);
  return storedOffset(context, await context.routes.queue(options), options.group);
}
