// NATS's own client, with a JetStream stream for each topic of one queue. It answers those commands of client-peer.js
// that the rivals suite gives.
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { newBody, stamp, Tally, topicNames } from "./batch.js";
import { inParallel, serve, timed } from "./serve.js";

const TIMEOUT_MS = 60_000;

let address, manager, client;

const createStream = (name) => manager.streams.add({ name, subjects: [name], storage: "file" });

await serve({
  aim: ({ namesrv }) => void (address = namesrv),

  async firstSend() {
    manager = await jetstreamManager(await connect({ servers: address }), { timeout: TIMEOUT_MS });
    client = manager.jetstream();
    await createStream("hello");
    await client.publish("hello", "hello");
  },

  async createTopics(batch) {
    for (const name of topicNames(batch)) await createStream(name);
  },

  async append(batch) {
    const names = topicNames(batch);
    let next = batch.first;
    await inParallel(batch.writers, async () => {
      for (const body = newBody(batch); next < batch.first + batch.count;) {
        await client.publish(names[next % names.length], stamp(body, next++));
      }
    });
  },

  async read(batch) {
    const tally = new Tally(batch);
    for (const [slot, name] of [...topicNames(batch).entries()].slice(batch.firstSlot)) {
      const consumer = await client.consumers.get(name);
      for await (const { data, info } of await consumer.consume()) {
        tally.add(Buffer.from(data), slot);
        if (info.pending === 0) break;
      }
    }
    return { ...tally };
  },

  deleteTopic: async ({ topic }) => ({ ms: await timed(() => manager.streams.delete(topic)) }),
});
