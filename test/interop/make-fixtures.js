// Has real RocketMQ brokers and stores write test/fixtures. Run it with `npm run fixtures`.
import fs from "fs-extra";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setup } from "./support/build.js";
import { javaEngine, javaSettings } from "./support/engines.js";
import { LINES, startClientDriver, startJavaBroker, startJavaNameServer } from "./support/java.js";
import { Scope } from "./support/processes.js";
import { LONG_TOPIC, sampleMessages, writeEveryShape } from "./support/samples.js";

const FIXTURES = path.join(import.meta.dirname, "../fixtures");
const SIZES = { commitLogFileSize: 6144, consumeQueueFileSize: 100, consumeQueueExtFileSize: 256 };
const INDEX = { maxHashSlotNum: 16, maxIndexNum: 160 };
/** Large, or different on each run for no reason that matters here. */
const LEFT_OUT = /^(timerwheel|rocksdbstore\/(?!CURRENT).*|config\/(timercheck|subscriptionGroup\.json\.bak))$/;

/** What only a broker writes: the tables, a compressed body, parked messages, retries and a dead letter. */
async function runBroker(scope, line, dir, options) {
  const namesrv = await startJavaNameServer(scope, line);
  const broker = await startJavaBroker(scope, line, { namesrv, dir, ...javaSettings(options) });
  const clients = startClientDriver(scope, line);
  const mqadmin = (...args) => clients.call("mqadmin", [...args, "-n", namesrv.address]);
  for (const topic of ["orders", "pay_events-v2", "jobs", ...(line.major >= 5 ? [LONG_TOPIC] : [])]) {
    await mqadmin("updateTopic", "-b", broker.address, "-t", topic, "-r", "2", "-w", "2");
  }
  await clients.call("startProducer", { name: "producer", namesrv: namesrv.address });
  const jobs = [{ body: "large ".repeat(1000) }, { body: "fails", tag: "bad" }, { body: "later", delayLevel: 1 }];
  for (const job of jobs) await clients.call("send", "producer", { topic: "jobs", queueId: 0, ...job });

  const consumer = { name: "consumer", namesrv: namesrv.address, kind: "push", group: "billing", topic: "jobs" };
  await clients.call("startConsumer", { ...consumer, failingTag: "bad", maxRetries: 1 });
  while (!/ 1 +\d{4}-/.test(await mqadmin("topicStatus", "-t", "%DLQ%billing"))) await sleep(500);
  while (!/Diff Total: 0/.test(await mqadmin("consumerProgress", "-g", "billing"))) await sleep(500);
  await clients.call("stop", "consumer");
  await clients.call("send", "producer", { topic: "jobs", queueId: 1, body: "parked", delayLevel: 18 });
  await broker.kill("SIGTERM");
}

async function makeFixture(scope, line) {
  const dir = scope.tempDir();
  const options = { ...SIZES, ...INDEX, consumeQueueExt: line.major >= 5 };
  await runBroker(scope, line, dir, options);
  const stop = line.major >= 5 ? "close" : "kill";
  const messages = await javaEngine(scope, line)(dir, { ...options, stop }, async (store) => {
    // The broker made the table, and it stays as the broker wrote it.
    const { put, putBatch } = store;
    await writeEveryShape({ put, putBatch, createTopic() {} }, line, "m", 10);
    await put(sampleMessages("leftover", 2, { queues: 1 }));
    return store.readAll();
  });

  const fixture = path.join(FIXTURES, `rocketmq-${line.store}`);
  fs.emptyDirSync(fixture);
  fs.copySync(dir, path.join(fixture, "store"), { filter: (file) => !LEFT_OUT.test(path.relative(dir, file)) });
  fs.writeFileSync(path.join(fixture, "messages.jsonl"), messages.map((one) => `${JSON.stringify(one)}\n`).join(""));
}

await setup();
const scope = new Scope();
try {
  for (const line of LINES) await makeFixture(scope, line);
} finally {
  await scope.close();
}
