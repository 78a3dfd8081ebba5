// Request-reply. A request is an ordinary message that names its sender. The answer to it is handed to that client and
// never stored: it does not say which topic it belongs to, so no deletion or erasure could find it again.
import { errorMessage, JettisonError, quote } from "../../../api/index.js";
import { REPLY_TOPIC_SUFFIX } from "../../../broker/index.js";
import { encodeProperty, findProperty, MAX_PROPERTIES_BYTES } from "../../../format/index.js";
import type { EncodedMessage } from "../../../messages/index.js";
import {
  booleanField,
  type Command,
  type Connection,
  expectSuccess,
  optionalInteger,
  optionalText,
  RemotingError,
  type Reply,
  RequestCode,
  ResponseCode,
} from "../../../remoting/index.js";
import type { Context, RequestTable } from "../context.js";
import { readMessage, sendFieldNames } from "../send-request.js";

const REQUESTER = "REPLY_TO_CLIENT";

export const REPLY_REQUESTS: RequestTable = {
  open: { [RequestCode.SEND_REPLY_MESSAGE]: passOn, [RequestCode.SEND_REPLY_MESSAGE_V2]: passOn },
};

/** Succeeds only once the requester has confirmed that it has the answer. */
function passOn(context: Context, request: Command, from: Connection): Promise<Reply> {
  const names = sendFieldNames(request);
  const nowMs = context.clock.nowMs();
  const message = readMessage(request, from, encodeProperty("PUSH_REPLY_TIME", nowMs));
  if (booleanField(request, names.batch)) throw illegal("Replies cannot be sent as a batch. Send each alone.");
  checkReply(message, context.storeSettings.maxMessageBytes);
  const to = requesterOf(context, message);

  const { topic, sysFlag, bornTimestamp, flag, properties, reconsumeTimes, body } = message;
  const queueId = Math.max(0, message.queueId | 0);
  const fields = {
    ...{ topic, queueId, sysFlag, bornTimestamp, flag, properties, reconsumeTimes },
    // Java's client has no use for these three, and refuses a header without them.
    producerGroup: optionalText(request, names.producerGroup) ?? "-",
    defaultTopic: optionalText(request, names.defaultTopic) ?? "-",
    defaultTopicQueueNums: (optionalInteger(request, names.defaultTopicQueueNums) ?? 0) | 0,
    bornHost: from.remoteAddress,
    storeHost: context.appender.storeHost.text,
    storeTimestamp: nowMs,
  };
  return to
    .request({ code: RequestCode.PUSH_REPLY_MESSAGE_TO_CLIENT, fields, body })
    .then((response) => expectSuccess(response, to.remoteAddress))
    .then(
      // RocketMQ gives this id too, when it is set not to store replies.
      () => ({ fields: { msgId: "0", queueId, queueOffset: 0 } }),
      (error: unknown) => undelivered(`The requester has not confirmed the reply. ${errorMessage(error)}`),
    );
}

function checkReply({ topic, body, properties }: EncodedMessage, maxBodyBytes: number): void {
  // Whoever sends to an ordinary topic expects the message to be there afterwards.
  if (!topic.endsWith(REPLY_TOPIC_SUFFIX)) {
    throw illegal(`${quote(topic)} is not a reply topic. Make the reply with your client's createReplyMessage.`);
  }
  if (body.length <= maxBodyBytes && Buffer.byteLength(properties) <= MAX_PROPERTIES_BYTES) return;
  const limits = `a body of ${maxBodyBytes} bytes and ${MAX_PROPERTIES_BYTES} bytes of properties`;
  throw new JettisonError("MESSAGE_TOO_LARGE", `A reply may have ${limits}. Send less.`);
}

function requesterOf({ clients }: Context, { properties }: EncodedMessage): Connection {
  const clientId = findProperty(properties, REQUESTER);
  if (clientId === undefined) undelivered(`The reply has no property ${REQUESTER}. Copy it from the request.`);
  const connection = clients.producers.connectionOf(clientId);
  if (connection === undefined) {
    undelivered(`The requester ${quote(clientId)} has left this broker, or has sent it no heartbeat yet.`);
  }
  if (!connection.congested) return connection;
  throw new JettisonError("BUSY", `The requester ${quote(clientId)} is not keeping up with its replies. Try later.`);
}

function undelivered(reason: string): never {
  throw new RemotingError(ResponseCode.SYSTEM_ERROR, "REMOTE_ERROR", reason);
}

function illegal(reason: string): RemotingError {
  return new RemotingError(ResponseCode.MESSAGE_ILLEGAL, "INVALID_ARGUMENT", reason);
}
