/** Every message of a topic, queue by queue, with its body as text. */
export function messagesOf(store, topic) {
  const queueIds = Array.from({ length: store.topicInfo(topic).queues }, (_, queueId) => queueId);
  const messages = queueIds.flatMap((queueId) => store.read({ topic, queueId, offset: 0, max: 1000 }).messages);
  return JSON.parse(JSON.stringify(messages.map((message) => ({ ...message, body: message.body.toString() }))));
}

/** In every body of `users`, whose erasure is unfinished, and of `sessions`, whose erasure is over. */
export const ERASED_MARKER = "to-be-erased";
