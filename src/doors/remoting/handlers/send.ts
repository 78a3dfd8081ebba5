import { type AppendResult, JettisonError, quote } from "../../../api/index.js";
import { autoCreateTopic, REGION, TRACE_TOPIC } from "../../../broker/index.js";
import { resendForRetry, sendBack } from "../../../delivery/index.js";
import { isSystemTopic, PERM_WRITE, queueCount, RETRY_PREFIX } from "../../../format/index.js";
import {
  booleanField,
  type Command,
  type Connection,
  describeCaller,
  optionalInteger,
  optionalText,
  RemotingError,
  type Reply,
  RequestCode,
  ResponseCode,
} from "../../../remoting/index.js";
import type { WireMessage } from "../../../store/index.js";
import type { Context, RequestTable } from "../context.js";
import { readMessage, sendFieldNames, splitBatch } from "../send-request.js";
import { checkQueueId, requireTopic } from "../topic-lookup.js";

const SYSTEM_TOPICS_OPEN_TO_PRODUCERS = new Set([TRACE_TOPIC, "BenchmarkTest"]);

export const SEND_REQUESTS: RequestTable = {
  open: {
    [RequestCode.SEND_MESSAGE]: send,
    [RequestCode.SEND_MESSAGE_V2]: send,
    [RequestCode.SEND_BATCH_MESSAGE]: send,
    [RequestCode.CONSUMER_SEND_MSG_BACK]: async (context, request) => {
      checkWritable(context);
      await sendBack(context, request);
      return {};
    },
  },
};

/** Messages are stored in the order of their arrival: at once, or all behind the one creation of their topic. */
function send(context: Context, request: Command, connection: Connection): Promise<Reply> {
  checkWritable(context);
  const names = sendFieldNames(request);
  const message = readMessage(request, connection, context.addedProperties);
  const { topic } = message;
  const isBatch = request.code === RequestCode.SEND_BATCH_MESSAGE || booleanField(request, names.batch);

  if (topic.startsWith(RETRY_PREFIX)) {
    if (isBatch) throw new RemotingError(ResponseCode.MESSAGE_ILLEGAL, "UNSUPPORTED", "A retry topic takes no batch.");
    const maxReconsumeTimes = optionalInteger(request, names.maxReconsumeTimes);
    return resendForRetry(context, message, maxReconsumeTimes).then((result) => sendReply(context, [result]));
  }
  if (isSystemTopic(topic) && !SYSTEM_TOPICS_OPEN_TO_PRODUCERS.has(topic)) {
    const reason = `${quote(topic)} is a system topic, closed to producers. Send to another.`;
    throw new RemotingError(ResponseCode.NO_PERMISSION, "SYSTEM_TOPIC", reason);
  }
  const messages = isBatch ? splitBatch(message, request.body) : [message];
  let creation = context.creations.get(topic);
  if (creation === undefined) {
    if (context.access.topicConfig(topic) !== undefined) return append(context, messages);
    creation = autoCreateTopic(context, {
      topic,
      templateName: optionalText(request, names.defaultTopic),
      queues: optionalInteger(request, names.defaultTopicQueueNums),
      caller: describeCaller(request, connection),
    });
    context.creations.set(topic, creation);
    const forget = (): boolean => context.creations.delete(topic);
    creation.then(forget, forget);
  }
  return creation.then(() => append(context, messages));
}

/**
 * As in RocketMQ, the topic's write permission is not checked. Producers learn of it from the route, so that an
 * operator can drain a topic without failing the sends that are under way.
 */
function append(context: Context, messages: WireMessage[]): Promise<Reply> {
  const { topic, queueId } = messages[0]!;
  const config = requireTopic(context, topic);
  const chosenId = queueId < 0 ? Math.floor(Math.random() * config.writeQueueNums) : queueId;
  checkQueueId(topic, chosenId, queueCount(config));
  for (const message of messages) message.queueId = chosenId;
  return context.access.appendWire(messages).then((results) => {
    context.traffic.received.total += results.length;
    return sendReply(context, results, chosenId);
  });
}

/** The producer is told of its own queue, also where the message is parked in another until it is due. */
function sendReply({ settings }: Context, results: AppendResult[], queueId = results[0]!.queueId): Reply {
  const { queueOffset, msgId: firstId } = results[0]!;
  const msgId = results.length === 1 ? firstId : results.map((result) => result.msgId).join(",");
  const fields = { msgId, queueId, queueOffset };
  return { fields: settings.traceTopic ? { ...fields, MSG_REGION: REGION, TRACE_ON: true } : fields };
}

function checkWritable({ settings }: Context): void {
  if (settings.perm & PERM_WRITE) return;
  throw new JettisonError(
    "ACCESS_DENIED",
    `${settings.brokerName} is set to take no messages. Send to another broker.`,
  );
}
