import { JettisonError, type QueueAddress, quote } from "../../../api/index.js";
import {
  checkTagFilter,
  type Client,
  type Consumer,
  createMissing,
  findGroup,
  isToolGroup,
  requireGroup,
  type Subscription,
  tagsCodesOf,
} from "../../../broker/index.js";
import { retryTopicOf } from "../../../delivery/index.js";
import { asFlag, asNumber, asObject, asObjects, asText, type Fields } from "../../../format/index.js";
import {
  type Command,
  type Connection,
  decodeBody,
  encodeBody,
  ExtensionField,
  optionalText,
  type Reply,
  RequestCode,
  ResponseCode,
  textField,
} from "../../../remoting/index.js";
import type { Context, RequestTable } from "../context.js";
import { queueExists } from "../topic-lookup.js";

const MAX_GROUPS_PER_HEARTBEAT = 10_000;

export const CLIENT_REQUESTS: RequestTable = {
  open: {
    [RequestCode.HEART_BEAT]: heartbeat,
    [RequestCode.UNREGISTER_CLIENT]: unregister,
    [RequestCode.GET_CONSUMER_LIST_BY_GROUP]: listMembers,
    [RequestCode.LOCK_BATCH_MQ]: lockQueues,
    [RequestCode.UNLOCK_BATCH_MQ]: (context, request) => {
      const { group, clientId, queues } = readLockRequest(request);
      for (const queue of queues) context.locks.unlock(group, queue, clientId);
      return {};
    },
    [RequestCode.CHECK_CLIENT_CONFIG]: (_, request) => {
      const subscription = readSubscription(asObject(decodeBody(request).subscriptionData, "subscriptionData"));
      checkTagFilter(subscription.expressionType, subscription.classFilterMode);
      return {};
    },
  },
};

/** Tells the members of a group to divide its queues again. */
export function notifyMembers({ catalog, clients }: Context, group: string): void {
  if (catalog.groups.get(group)?.notifyConsumerIdsChangedEnable === false) return;
  const notice = { code: RequestCode.NOTIFY_CONSUMER_IDS_CHANGED, fields: { consumerGroup: group } };
  for (const { connection } of clients.consumers.of(group)) connection.oneway(notice);
}

/** The reply lacks the fields of heartbeat V2, so that clients always send their subscriptions. */
async function heartbeat(context: Context, request: Command, connection: Connection): Promise<Reply> {
  const { clients, positions, clock } = context;
  const body = decodeBody(request);
  const { language, version } = request;
  const clientId = asText(body.clientID, "clientID");
  const client: Client = { connection, clientId, language, version, lastSeenMs: clock.monotonicMs() };
  const producerGroups = groupsIn(body, "producerDataSet").map(groupNameOf);
  const memberships = groupsIn(body, "consumerDataSet").flatMap((data) => {
    const group = findGroup(context, groupNameOf(data));
    // The first heartbeat of V2 may come without subscriptions, before the client has learnt better.
    const isShort = body.withoutSub === true && data.subscriptionDataSet === undefined;
    return group === undefined || isShort ? [] : [{ group, consumer: readConsumer(client, data) }];
  });

  if (memberships.length > 0) positions.identify(connection, clientId);
  for (const group of producerGroups) clients.producers.put(group, client);
  for (const { group, consumer } of memberships) clients.putConsumer(group.groupName, consumer);

  const groups = memberships.map(({ group }) => group).filter((group) => !isToolGroup(group.groupName));
  // A full disk must not keep consumers from reading. Their next heartbeat tries again.
  await createMissing(
    context,
    groups.flatMap((group) => retryTopicOf(group) ?? []),
  ).catch((err: unknown) => context.logger.warn({ err, clientId }, "Cannot create a group's retry topic"));
  return {};
}

function groupsIn(body: Fields, name: string): Fields[] {
  const groups = asObjects(body[name], name);
  if (groups.length <= MAX_GROUPS_PER_HEARTBEAT) return groups;
  throw new JettisonError("INVALID_ARGUMENT", `A client can be in ${MAX_GROUPS_PER_HEARTBEAT} groups at most.`);
}

function groupNameOf(data: Fields): string {
  return asText(data.groupName, "groupName");
}

function readConsumer(client: Client, data: Fields): Consumer {
  const subscriptions = asObjects(data.subscriptionDataSet, "subscriptionDataSet").map(readSubscription);
  return {
    ...client,
    consumeType: asText(data.consumeType, "consumeType", "CONSUME_PASSIVELY"),
    messageModel: asText(data.messageModel, "messageModel", "CLUSTERING"),
    consumeFromWhere: asText(data.consumeFromWhere, "consumeFromWhere", "CONSUME_FROM_LAST_OFFSET"),
    subscriptions: new Map(subscriptions.map((subscription) => [subscription.topic, subscription])),
  };
}

function readSubscription(data: Fields): Subscription {
  const subString = asText(data.subString, "subString", "*");
  return {
    topic: asText(data.topic, "topic"),
    expressionType: asText(data.expressionType, "expressionType", "TAG"),
    subString,
    subVersion: asNumber(data.subVersion, "subVersion", 0),
    classFilterMode: asFlag(data.classFilterMode, "classFilterMode"),
    tagsCodes: tagsCodesOf(subString),
  };
}

function unregister({ clients, positions }: Context, request: Command, connection: Connection): Reply {
  const producerGroup = optionalText(request, "producerGroup");
  const consumerGroup = optionalText(request, "consumerGroup");
  if (producerGroup !== undefined) clients.producers.leave(producerGroup, connection);
  if (consumerGroup !== undefined) {
    clients.consumers.leave(consumerGroup, connection);
    positions.leave(connection, consumerGroup);
  }
  return {};
}

function listMembers({ clients, mismatches }: Context, request: Command): Reply {
  const group = textField(request, "consumerGroup");
  // A client that has connected again may still have its old connection. Listed twice, it would leave queues unread.
  const consumerIdList = new Set(clients.consumers.of(group).map((member) => member.clientId));
  const members = clients.consumers.byGroup.get(group);
  const fields = members && mismatches.check(group, members) ? { [ExtensionField.topicsDiffer]: true } : undefined;
  if (members) return { fields, body: encodeBody({ consumerIdList }) };
  return { code: ResponseCode.SYSTEM_ERROR, remark: `No member of the group ${quote(group)} is connected.` };
}

function lockQueues(context: Context, request: Command): Reply {
  const { locks } = context;
  const { group, clientId, queues } = readLockRequest(request);
  requireGroup(context, group);
  // A lock can be renewed while its topic is deleted, so that its holder goes straight on in a new one.
  const lockOKMQSet = queues
    .filter((queue) => queueExists(context, queue) || locks.isHeldBy(group, queue, clientId))
    .filter((queue) => locks.tryLock(group, queue, clientId));
  return { body: encodeBody({ lockOKMQSet }) };
}

function readLockRequest(request: Command): { group: string; clientId: string; queues: QueueAddress[] } {
  const body = decodeBody(request);
  return {
    group: asText(body.consumerGroup, "consumerGroup"),
    clientId: asText(body.clientId, "clientId"),
    queues: asObjects(body.mqSet, "mqSet").map((queue) => ({
      brokerName: asText(queue.brokerName, "brokerName", ""),
      queueId: asNumber(queue.queueId, "queueId", 0),
      topic: asText(queue.topic, "topic"),
    })),
  };
}
