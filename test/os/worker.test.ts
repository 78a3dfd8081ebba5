import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
import { open, readAll, SMALL } from "../support/stores.js";
import { describeEachMapper, kernelMappings, scratchDirectory } from "./mappers.js";

const BUILD = new URL("../../dist/index.js", import.meta.url).href;

/** Runs the code with an open `store`, and gives the first value that it passes to `say`. */
async function inWorker(options, code) {
  const script = `
    const { parentPort, workerData } = require("node:worker_threads");
    const say = (value) => parentPort.postMessage(value);
    import("${BUILD}").then(async ({ openStore }) => {
      const store = await openStore(workerData);
      await store.createTopic("orders", { queues: 8 });
      ${code}
    });`;
  const worker = new Worker(script, { eval: true, workerData: { ...SMALL, ...options } });
  onTestFinished(() => worker.terminate());
  const [said] = await once(worker, "message");
  return { worker, said };
}

describeEachMapper("a store in a worker thread", (mapper) => {
  test("that is terminated under load leaves no mapping and no lock, and loses nothing", async () => {
    const dir = scratchDirectory();
    const appendForever = `
      for (let count = 1; ; count++) {
        await store.append({ topic: "orders", queueId: 0, body: "paid", keys: ["k"] });
        if (count === 50) say(count);
      }`;
    for (let round = 0; round < 3; round++) {
      const { worker } = await inWorker({ dir, mapper }, appendForever);
      expect(kernelMappings(dir)).not.toEqual([]);
      await worker.terminate();
      expect(kernelMappings(dir)).toEqual([]);
    }
    expect(readAll(await open(dir), "orders").length).toBeGreaterThanOrEqual(150);
  });

  test("unmaps what it evicts and closes, and does not pile up address ranges", async () => {
    const dir = scratchDirectory();
    const mappingCount = () => readFileSync("/proc/self/maps", "utf8").split("\n").length;
    const before = mappingCount();
    const { said } = await inWorker(
      { dir, mapper, maxMappedFiles: 4, flush: "async", commitLogFileSize: 2 ** 30, consumeQueueFileSize: 6e6 },
      `for (let count = 0; count < 4000; count++) await store.append({ topic: "orders", body: String(count) });
      const [last] = store.read({ topic: "orders", queueId: 7, offset: 499 }).messages;
      await store.close();
      say(String(last.body));
      parentPort.once("message", () => {});`,
    );
    expect(said).toBe("3999");
    expect(kernelMappings(dir)).toEqual([]);
    expect(mappingCount() - before).toBeLessThan(1000);
  });
});
