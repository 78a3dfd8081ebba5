// Every test in this folder runs against the store and against the client, and expects the same of both.
import { describe } from "vitest";
import { startCluster } from "../client/support.js";
import { storeWith } from "../support/stores.js";

export const SIDES = ["store", "client"];

/** `start(queues)` gives a store, or a client of one broker, that has the topic "t". */
export function onStoreAndClient(tests) {
  describe.each(SIDES)("the %s", (side) => {
    tests(async (queues = 1) => {
      const options = { flush: "async", commitLogFileSize: 2 ** 24, consumeQueueFileSize: 60_000, indexEntries: 4096 };
      const mq = side === "store" ? await storeWith([], options) : (await startCluster()).client;
      await mq.createTopic("t", { queues });
      return mq;
    });
  });
}

/** Two ways into one broker, whose topic "t" has one queue: its store, and two clients. */
export async function startSides(options) {
  const { brokers, client, newClient } = await startCluster({ brokers: { a: options } });
  await client.createTopic("t", { queues: 1 });
  return { store: brokers.a.store, client, "other client": await newClient(), broker: brokers.a };
}

/** The code that a call is refused with, whether it throws or rejects. */
export async function refusal(call) {
  try {
    await call();
    return "accepted";
  } catch (error) {
    return error.code ?? error;
  }
}
