import { expect, onTestFinished, test, vi } from "vitest";
import { MinHeap } from "../../src/delivery/min-heap.js";
import { MessageReader } from "../../src/messages/index.js";
import { numbered, storeWith, texts } from "../support/stores.js";

const T = { topic: "t", group: "g" };

async function withQueues(queues, options) {
  const store = await storeWith([], {
    flush: "async",
    commitLogFileSize: 2 ** 26,
    consumeQueueFileSize: 20_000,
    ...options,
  });
  await store.createTopic("t", { queues });
  return store;
}

async function take(loop, count = Infinity) {
  const messages = [];
  for (let step; messages.length < count && !(step = await loop.next()).done;) messages.push(step.value);
  return texts(messages);
}

/** The same numbers each time. */
function randomBelow() {
  let state = 1;
  return (bound) => (state = (state * 48_271) % 2_147_483_647) % bound;
}

function spyOnReader(method) {
  const spy = vi.spyOn(MessageReader.prototype, method);
  onTestFinished(() => spy.mockRestore());
  return spy.mock;
}

test.each(["sync", "async"])("a loop serves all queues in the order of the log, with %s flush", async (flush) => {
  const store = await withQueues(7, { flush });
  const random = randomBelow();
  const append = (bodies) =>
    store.appendBatch(
      bodies.map((body) => ({ topic: "t", body, queueId: random(7) % (1 + random(7)), tag: `${body % 3}` })),
    );
  const all = numbered("", 3000);
  await append(all.slice(0, 2000));
  const loop = store.consume({ ...T, follow: false });
  const served = await take(loop, 1990);
  await append(all.slice(2000));
  expect([...served, ...(await take(loop))]).toEqual(all);
  const tagged = await take(store.consume({ ...T, group: "tagged", tag: "1", follow: false }));
  expect(tagged).toEqual(all.filter((body) => body % 3 === 1));

  const again = store.consume(T);
  await append(["3000"]);
  await take(again, 1);
  await Promise.all(numbered("", 7).map((id) => store.commitOffset({ ...T, queueId: Number(id), offset: 0 })));
  expect(await take(again, 3000)).toEqual(all);
});

test("a running loop takes in queues that are added", async () => {
  const store = await withQueues(1);
  const waiting = take(store.consume(T), 1);
  await store.updateTopic("t", { queues: 2 });
  await store.append({ topic: "t", queueId: 1, body: "new" });
  expect(await waiting).toEqual(["new"]);
});

test("a loop does not look at its idle queues for each message", async () => {
  const store = await withQueues(1000);
  const loop = store.consume(T);
  const pass = async () => {
    const taken = take(loop, 1);
    await store.append({ topic: "t", queueId: 500, body: "x" });
    await taken;
  };
  await pass();
  const bounds = spyOnReader("bounds");
  for (let count = 0; count < 20; count++) await pass();
  expect(bounds.calls.length / 20).toBeLessThan(20);
});

test("a loop does not read ahead in every queue of large messages", async () => {
  const store = await withQueues(40);
  await store.appendBatch(numbered("", 40).map(() => ({ topic: "t", body: Buffer.alloc(500_000) })));
  const read = spyOnReader("read");
  await take(store.consume(T), 2);
  expect(read.results.flatMap(({ value }) => value.messages)).toHaveLength(2);
});

test("a loop that acknowledges by hand reads each message once", async () => {
  const store = await withQueues(1);
  await store.appendBatch(numbered("", 100).map((body) => ({ topic: "t", body })));
  const read = spyOnReader("read");
  for await (const message of store.consume({ ...T, follow: false })) {
    await store.commitOffset({ ...message, group: "g", offset: message.queueOffset + 1 });
  }
  expect(read.results.flatMap(({ value }) => value.messages)).toHaveLength(100);
});

test("the heap's first item always has the lowest key", () => {
  const [heap, keys, random] = [new MinHeap(), new Map(), randomBelow()];
  for (let step = 0; step < 3000; step++) {
    const [item, key] = [random(50), random(100)];
    if (keys.size > 0 && random(4) === 0) {
      keys.delete(heap.first);
      heap.removeFirst();
    } else {
      keys.set(item, key);
      heap.set(item, key);
    }
    expect([heap.size, keys.get(heap.first) ?? Infinity]).toEqual([keys.size, Math.min(...keys.values())]);
  }
});
