// A consumer that fails on a message hands it back, to get it again later or to have it set aside. Either way the
// broker writes a new copy. A deletion's fence covers only the copies written before it, so a message that has been
// deleted meanwhile must not be copied. It is acknowledged all the same, or the client would keep trying.
// A deletion that is under way may yet be refused, so a message is dropped only once that is settled.
import { type AppendResult, JettisonError, type Message } from "../api/index.js";
import { requireGroup } from "../broker/consumer-groups.js";
import { createMissing, retryTopicOf } from "../broker/topic-creation.js";
import type { SubscriptionGroupConfig } from "../catalog/index.js";
import type { Context } from "../doors/remoting/context.js";
import { requireTopic } from "../doors/remoting/topic-lookup.js";
import {
  DEAD_LETTER_PREFIX,
  decodeRecords,
  joinProperties,
  makeHost,
  messageId,
  newTopicConfig,
  parseProperties,
  PROPERTY,
  RecordCursor,
  Region,
  RETRY_PREFIX,
  type TopicConfig,
} from "../format/index.js";
import { ResponseCode } from "../remoting/codes.js";
import type { Command } from "../remoting/command.js";
import { integerField, optionalInteger, textField } from "../remoting/fields.js";
import { RemotingError } from "../remoting/remote-errors.js";
import type { WireMessage } from "../store/broker-access.js";
import { fateOfOriginal, ORIGIN_MESSAGE_ID } from "./original-fate.js";

/** The first retry waits 10 s, and each later one a level longer. */
const FIRST_RETRY_LEVEL = 3;

/** The first form: the consumer names the record by its place in the CommitLog. */
export async function sendBack(context: Context, request: Command): Promise<void> {
  const { access, traffic } = context;
  const group = requireGroup(context, textField(request, "group"));
  const physicalOffset = integerField(request, "offset");
  const askedLevel = optionalInteger(request, "delayLevel") ?? 0;
  const maxReconsumeTimes = optionalInteger(request, "maxReconsumeTimes") ?? group.retryMaxTimes;
  // With no retry queue, the group has chosen to give such messages up.
  if (group.retryQueueNums <= 0) return;

  if (access.isDeadAt(physicalOffset)) {
    await access.settled();
    if (access.isDeadAt(physicalOffset)) return void traffic.droppedSendBacks++;
  }
  const record = access.recordAt(physicalOffset);
  if (record === undefined) {
    const reason = `No message starts at log offset ${physicalOffset}. It may have expired.`;
    throw new RemotingError(ResponseCode.SYSTEM_ERROR, "INVALID_ARGUMENT", reason);
  }
  const { original, copy, properties } = copyOf(record);
  const isGivenUp = askedLevel < 0 || original.reconsumeTimes >= maxReconsumeTimes;
  const target = targetOf(group, isGivenUp);
  if (!properties.has(PROPERTY.retryTopic)) properties.set(PROPERTY.retryTopic, original.topic);
  if (!properties.has(ORIGIN_MESSAGE_ID)) properties.set(ORIGIN_MESSAGE_ID, original.msgId);
  properties.set(PROPERTY.delayLevel, `${askedLevel || FIRST_RETRY_LEVEL + original.reconsumeTimes}`);

  await createMissing(context, [target]);
  // Invariant: nothing is awaited between this check and the write.
  if (access.isDeadAt(physicalOffset)) return sendBack(context, request);
  await appendCopy(context, target.topicName, copy, properties);
}

/** The second form: the consumer sends the whole message to its retry topic, if the first fails or it is orderly. */
export async function resendForRetry(
  context: Context,
  message: WireMessage,
  maxReconsumeTimes: number | undefined,
): Promise<AppendResult> {
  const group = requireGroup(context, message.topic.slice(RETRY_PREFIX.length).split("+")[0]!);
  const properties = parseProperties(message.properties);
  // An orderly consumer retries in place, and sends a message back only when it has given up on it.
  const isOrderly = properties.has(PROPERTY.retryTopic) && context.locks.holdsAny(group.groupName);
  const isGivenUp = isOrderly || message.reconsumeTimes > (maxReconsumeTimes ?? group.retryMaxTimes);
  const target = (isGivenUp ? undefined : context.access.topicConfig(message.topic)) ?? targetOf(group, isGivenUp);
  await createMissing(context, [target]);

  let fate = fateOfOriginal(context, properties);
  if (fate !== "live") {
    await context.access.settled();
    fate = fateOfOriginal(context, properties);
  }
  const isForeign =
    fate === "not-here" && (await context.registrar.isServedElsewhere(properties.get(PROPERTY.retryTopic)!));
  if (fate === "live" || isForeign) return appendCopy(context, target.topicName, message, properties);
  context.traffic.droppedSendBacks++;
  return { queueId: 0, queueOffset: 0, msgId: messageId(makeHost("0.0.0.0", 0), 0) };
}

function targetOf(group: SubscriptionGroupConfig, isGivenUp: boolean): TopicConfig {
  const target = isGivenUp ? newTopicConfig(DEAD_LETTER_PREFIX + group.groupName, 1) : retryTopicOf(group);
  if (target !== undefined) return target;
  throw new JettisonError("INVALID_GROUP_NAME", "The group has no retry queue, or too long a name for a retry topic.");
}

function copyOf(record: Buffer): { original: Message; copy: WireMessage; properties: Map<string, string> } {
  const original = decodeRecords(record)[0]!;
  const cursor = new RecordCursor(new Region(record));
  cursor.moveTo(0, record.length);
  const { bornHost, properties } = cursor;
  const copy = { ...original, bornHost, properties, reconsumeTimes: original.reconsumeTimes + 1 };
  return { original, copy, properties: parseProperties(properties) };
}

async function appendCopy(
  context: Context,
  topic: string,
  message: WireMessage,
  properties: Map<string, string>,
): Promise<AppendResult> {
  const isDeadLetter = topic.startsWith(DEAD_LETTER_PREFIX);
  if (isDeadLetter) properties.delete(PROPERTY.delayLevel);
  // These tell of the last delay. The store sets them again if it parks the copy.
  properties.delete(PROPERTY.realTopic);
  properties.delete(PROPERTY.realQueueId);
  const queueId = Math.floor(Math.random() * requireTopic(context, topic).writeQueueNums);
  const [result] = await context.access.appendWire([
    { ...message, topic, queueId, properties: joinProperties(properties) },
  ]);
  context.traffic[isDeadLetter ? "deadLettered" : "retried"]++;
  return { ...result!, queueId };
}
