const SCHEDULE_TOPIC = "SCHEDULE_TOPIC_XXXX";
/** Over 127 bytes, so its records have the second layout. Only RocketMQ 5 knows that one. */
export const LONG_TOPIC = `%RETRY%${"g".repeat(150)}`;
/** "refund" has a negative hash, and the emoji is two UTF-16 units. */
export const TAGS = ["TagA", "refund", "支付🙂", undefined];

/** `count` messages that take turns among the queues and the tags. Each body starts with its first key. */
export function sampleMessages(topic, count, { label = topic, queues = 2, paddingBytes = 300 } = {}) {
  return Array.from({ length: count }, (_, n) => ({
    topic,
    queueId: n % queues,
    body: `${label}-${n} é${".".repeat((n * 37) % paddingBytes)}`,
    tag: TAGS[Math.floor(n / queues) % TAGS.length],
    keys: [`${label}-${n}`, `${label}-clé-${n % 5}`],
    properties: { number: String(n), città: "Zürich" },
  }));
}

/** Writes a message of each shape that `line` knows, and returns them as a reader must find them. */
export async function writeEveryShape(store, line, label = "m", count = 120) {
  const topics = ["orders", "pay_events-v2", ...(line.major >= 5 ? [LONG_TOPIC] : [])];
  for (const topic of topics) await store.createTopic(topic, { queues: 2 });
  const hosts = [
    { bornHost: "2001:db8::7", storeHost: "127.0.0.1" },
    { bornHost: "127.0.0.2", storeHost: "2001:db8::1:0:0:9" },
    { bornHost: "::1", storeHost: "::1" },
  ];
  const singles = [
    ...sampleMessages("orders", count, { label }),
    ...topics.flatMap((topic, index) =>
      sampleMessages(topic, hosts.length, { label: `${label}-hosts${index}` }).map((one, n) => ({
        ...one,
        ...hosts[n],
      })),
    ),
    { topic: "orders", queueId: 0, body: "" },
  ];
  const batch = sampleMessages("pay_events-v2", 7, { label: `${label}-batch`, queues: 1 });
  await store.put(singles);
  await store.putBatch(batch);
  return [...singles, ...batch];
}

/** What a writer chose and where it must be, from messages in the order written. */
export function asStored(written) {
  const next = new Map();
  const placed = written.map(({ topic, queueId, body, tag, keys = [], properties = {}, bornHost, storeHost }) => {
    const queueOffset = next.get(`${topic}/${queueId}`) ?? 0;
    next.set(`${topic}/${queueId}`, queueOffset + 1);
    const text = (address, port) => `${address.includes(":") ? `[${address}]` : address}:${port}`;
    const hosts = bornHost && { bornHost: text(bornHost, 50000), storeHost: text(storeHost, 10911) };
    return { topic, queueId, queueOffset, body, ...(tag && { tag }), keys, properties, ...hosts };
  });
  return placed.sort((a, b) => (a.topic === b.topic ? a.queueId - b.queueId : a.topic < b.topic ? -1 : 1));
}

export const bodies = (messages) => messages.map((message) => message.body);
export const inTopic = (messages, topic) => messages.filter((message) => message.topic === topic);
export const parked = (messages) => inTopic(messages, SCHEDULE_TOPIC);
