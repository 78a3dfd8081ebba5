import {
  type Command,
  decodeBody,
  expectSuccess,
  ExtensionField,
  integerField,
  type OutgoingFields,
  RequestCode,
  ResponseCode,
} from "../remoting/index.js";
import type { Context } from "./context.js";
import { checkRemoteOptions } from "./options.js";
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
export async function storeOffset(
  { remoting, leadingCommits }: Context,
  { address, topic, queueId }: RoutedQueue,
  { group, offset, isMove }: { group: string; offset: number; isMove?: true },
): Promise<Command> {
  const fields = { consumerGroup: group, topic, queueId, commitOffset: offset, [ExtensionField.isMove]: isMove };
  const request = { code: RequestCode.UPDATE_CONSUMER_OFFSET, fields };
  const send = async (): Promise<Command> => {
    const response = await remoting.request(address, request);
    if (response.code !== ResponseCode.SUBSCRIPTION_GROUP_NOT_EXIST) return expectSuccess(response, address);
    // RocketMQ 5 takes no offset for a new group, but creates the group, if it may, when it is asked about it.
    await remoting.request(address, { code: RequestCode.GET_SUBSCRIPTIONGROUP_CONFIG, fields: { group } });
    return remoting.call(address, request);
  };
  const key = `${topic} ${group} ${address}`;
  const leader = leadingCommits.get(key);
  if (leader) return leader.then(send);
  const sent = send();
  const settled = Promise.allSettled([sent]).then(() => leadingCommits.delete(key));
  leadingCommits.set(key, settled);
  return sent;
}

export async function committedOffset(context: Context, given: unknown): Promise<number | undefined> {
  const options = checkRemoteOptions("committedOffset", given);
  return storedOffset(context, await context.routes.queue(options), options.group);
}
