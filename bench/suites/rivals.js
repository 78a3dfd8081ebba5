import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { allocatedBytes } from "../harness/machine.js";
import { kafkaSide, natsSide } from "../harness/rivals.js";
import { newBatch, topicNames } from "../peers/batch.js";
import { startServers } from "./servers.js";
import { counted, size } from "./steps.js";

const SENDERS = 64;
const POLL_MS = 5;
/** The share of a topic's space at which it counts as returned. */
const NEARLY_ALL = 0.9;

/** What holds when the reply comes, by each maker's source. */
const PROMISES = {
  jettison: "Synced. Unreadable through any crash",
  erasing: "The same, and overwriting follows",
  rocketmq: "Table synced, queues unlinked. A crash can bring the messages back",
  nats: "Renamed, with no sync. A power cut can bring the stream back",
  kafka: "Synced in the controller's log. Brokers learn of it afterwards",
};

function sidesOf({ settings, java, jettison, stores }) {
  const ours = { ...jettison, label: "Jettison", newClientPeer: jettison.newOwnClientPeer };
  const erasing = { ...ours, name: "erasing", label: "Jettison, with `erase`", erase: true };
  if (stores.length === 1) return [ours, erasing];
  const rocketmq = { ...stores[1], label: `Apache RocketMQ ${java.rocketmq}` };
  return [ours, erasing, rocketmq, natsSide(settings), kafkaSide(settings)].filter(Boolean);
}

/** Watches a directory until it has not shrunk for `quietMs`. Gives the bytes freed, and when they reached `wanted`. */
async function watchSpace(dir, { before, wanted, quietMs, startMs }) {
  let [freed, reachedMs] = [0, undefined];
  for (let changedMs = performance.now(); performance.now() - changedMs < quietMs; await sleep(POLL_MS)) {
    const now = before - allocatedBytes(dir);
    if (now !== freed) [freed, changedMs] = [now, performance.now()];
    if (freed >= wanted) reachedMs ??= performance.now() - startMs;
  }
  return { freed, reachedMs };
}

/** Fills two topics by turns, and at once deletes the first. Then checks the second, and deletes that too. */
async function deleteOneOfTwo({ side, dir, client }, batch, quietMs) {
  const [doomed, kept] = topicNames(batch);
  const empty = allocatedBytes(dir);
  await client.call("createTopics", batch);
  await client.call("append", batch);
  const before = allocatedBytes(dir);
  const share = (before - empty) / 2;
  const startMs = performance.now();
  const { ms } = await client.call("deleteTopic", { topic: doomed, erase: side.erase });
  const { freed, reachedMs } = await watchSpace(dir, { before, wanted: NEARLY_ALL * share, quietMs, startMs });

  const { messages, sound } = await client.call("read", { ...batch, firstSlot: 1, wholeBodies: true });
  if (messages !== batch.count / 2 || sound !== messages)
    throw new Error(`${side.label} kept ${sound} of the other topic's ${batch.count / 2} messages.`);
  await client.call("deleteTopic", { topic: kept });
  await watchSpace(dir, { before, quietMs });
  return { replyMs: ms, percent: (100 * freed) / share, spaceMs: reachedMs };
}

export async function rivals(bench) {
  const { sends, idleMs, bodySizes, tcpWarmUps } = bench.settings;
  const sides = sidesOf(bench);
  for (const bodyBytes of bodySizes) {
    const shape = (name, count) => newBatch({ name, topics: 2, writers: SENDERS, bodyBytes, count });
    const title = `Delete one of two interleaved topics of ${counted(sends, "message")} of ${size(bodyBytes)}`;
    const samples = await bench.alternate({
      title,
      sides,
      async start({ side, dir }) {
        const client = side.newClientPeer(dir);
        await startServers({ side, dir, client }, 0, { deletesTopics: true });
        const session = { side, dir: join(dir, "0/store"), client };
        for (let number = 0; number < 10 * (tcpWarmUps - 1); number++)
          await deleteOneOfTwo(session, shape(`warm${number}`, 2), 0);
        return session;
      },
      round: (session, number) => deleteOneOfTwo(session, shape(`load${number}`, 2 * sends), idleMs),
    });
    const servers = sides.map(({ name, label }) => ({ name, label, promise: PROMISES[name] }));
    bench.results.rivals.push({ title, servers, samples });
  }
}
