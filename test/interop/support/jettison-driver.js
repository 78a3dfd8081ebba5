// Jettison's store in a process that a test can kill, with the methods of StoreDriver.java and the store's own.
import { createInterface } from "node:readline";
import { openStore } from "../../../dist/index.js";
import { EmbeddedStore, encodeProperties, makeHost } from "../../../dist/internals.js";

let store;

const plain = (message) => ({ ...message, body: message.body.toString() });

/** Only a broker chooses a message's hosts. */
async function appendWithHosts({ bornHost, storeHost, ...message }) {
  const { appender } = EmbeddedStore.roomsOf(store);
  appender.setStoreHost(makeHost(storeHost, 10911));
  const wire = {
    flag: 0,
    sysFlag: 0,
    reconsumeTimes: 0,
    bornTimestamp: Date.now(),
    bornHost: makeHost(bornHost, 50000),
  };
  await appender.appendEncoded([
    { ...message, ...wire, body: Buffer.from(message.body), properties: encodeProperties(message) },
  ]);
  appender.setStoreHost(makeHost("127.0.0.1", 10911));
}

/** Damage is an error, but at the places of the `lost` messages. */
function read(topic, queueId, tag, lost = []) {
  const { messages, damaged } = store.read({ topic, queueId, tag: tag ?? undefined, max: 100_000 });
  const expected = lost.filter((one) => one.topic === topic && one.queueId === queueId).map((one) => one.queueOffset);
  if (damaged.some((offset) => !expected.includes(offset)))
    throw new Error(`${topic}/${queueId} is damaged at ${damaged}`);
  return messages.map(plain);
}

const methods = {
  open: async (dir, options) => (store = await openStore({ dir, background: false, ...options })).recovery,
  put: (messages) => Promise.all(messages.map((one) => (one.bornHost ? appendWithHosts(one) : store.append(one)))),
  putBatch: (messages) => store.appendBatch(messages),
  read,
  readAll: ({ lost } = {}) =>
    store
      .listTopics()
      .flatMap(({ name, queues }) => Array.from({ length: queues }, (_, id) => read(name, id, undefined, lost)).flat()),
  queryByKey: (topic, key) => store.queryByKey({ topic, key }).map(plain),
  queryById: (msgId) => [store.queryById(msgId)].filter(Boolean).map(plain)[0],
  offsetByTime: (topic, queueId, timeMs) => store.offsetByTime({ topic, queueId, timeMs }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, args } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ id, result: await (methods[method] ?? store[method].bind(store))(...args) }));
  } catch (error) {
    console.log(JSON.stringify({ id, error: `${error.code} ${error.stack}` }));
  }
}
process.exit();
