import { describe, expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "./mappers.js";

describe.each(["before", "after"])("with fake timers turned on %s the package is loaded", (when) => {
  test.each([
    ["real", "sync"],
    ["real", "async"],
    ["simulated", "sync"],
  ])(
    "a store on the %s disk, with %s flush, opens, appends, erases and closes",
    { timeout: 20_000 },
    async (kind, flush) => {
      onTestFinished(() => void vi.useRealTimers());
      vi.resetModules();
      if (when === "before") vi.useFakeTimers();
      const { openStore } = await import("../../src/index.js");
      const { SimulatedDisk } = await import("../../src/entries/testing.js");
      if (when === "after") vi.useFakeTimers();

      const disk = kind === "simulated" ? new SimulatedDisk() : undefined;
      // At this rate the erasure pauses between its batches.
      const options = { commitLogFileSize: 8192, eraseBytesPerSecond: 200_000 };
      const store = await openStore({ dir: scratchDirectory(), disk, flush, ...options });
      await store.createTopic("orders");
      for (let count = 0; count < 20; count++) await store.append({ topic: "orders", body: Buffer.alloc(1000, 1) });
      const { messages, reclaimed } = await store.deleteTopic("orders", { erase: true });
      expect(messages).toBe(20);
      expect((await reclaimed).erasure.erasedBytes).toBeGreaterThan(20_000);
      await store.close();
    },
  );
});

test("with fake timers, servers and a client start, pass a message and close", { timeout: 20_000 }, async () => {
  onTestFinished(() => void vi.useRealTimers());
  vi.resetModules();
  const { connect, startBroker, startNameServer } = await import("../../src/index.js");
  vi.useFakeTimers();
  const namesrv = await startNameServer({ port: 0 });
  const broker = await startBroker({ dir: scratchDirectory(), port: 0, namesrv: namesrv.address });
  const client = await connect({ namesrv: namesrv.address });
  await client.createTopic("orders", { queues: 1 });
  await client.append({ topic: "orders", body: "paid" });
  expect((await client.read({ topic: "orders", queueId: 0, offset: 0 })).messages).toHaveLength(1);
  for (const started of [client, broker, namesrv]) await started.close();
});
