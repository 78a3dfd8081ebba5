// RocketMQ's store and Jettison's behind one interface, so that a test can give either of them either part.
import fs from "fs-extra";
import path from "node:path";
import { startStoreDriver } from "./java.js";
import { Child, Driver, Scope } from "./processes.js";

/** Small files, so that a few hundred messages cross several ends of each kind. */
export const SIZES = { commitLogFileSize: 32_768, consumeQueueFileSize: 400, consumeQueueExtFileSize: 512 };

export function javaSettings(options = {}) {
  const { consumeQueueExt = false, ...rest } = { ...SIZES, ...options };
  const { commitLogFileSize, consumeQueueFileSize, consumeQueueExtFileSize, ...javaOnly } = rest;
  return {
    mappedFileSizeCommitLog: commitLogFileSize,
    mappedFileSizeConsumeQueue: consumeQueueFileSize,
    mappedFileSizeConsumeQueueExt: consumeQueueExtFileSize,
    enableConsumeQueueExt: consumeQueueExt,
    // RocketMQ 5.5 recovers from no more than ten files unless told to.
    commitLogRecoverMaxNum: 1000,
    ...javaOnly,
  };
}

/** An object on which any method is `call(name, ...args)`, unless `own` has it. */
function remote(call, own) {
  const forward = (name) => (name === "then" ? undefined : (...args) => call(name, ...args));
  return new Proxy(own, { get: (target, name) => target[name] ?? forward(name) });
}

/** The broker's share of creating or deleting a topic, which the bare Java store leaves to its caller. */
function editTopicTable(dir, edit) {
  const file = path.join(dir, "config/topics.json");
  const table = fs.existsSync(file) ? fs.readJsonSync(file) : { dataVersion: { counter: 0 }, topicConfigTable: {} };
  edit(table.topicConfigTable);
  Object.assign(table.dataVersion, { counter: table.dataVersion.counter + 1, timestamp: Date.now() });
  fs.outputJsonSync(file, table);
}

/**
 * An engine is `run(dir, options, use)`. It opens the store, gives it to `use`, stops it and returns what `use` did.
 * `options.stop` is "close" (the default) or "kill". The other options are the store's.
 */
function engine(open) {
  return async (dir, { stop = "close", ...options }, use) => {
    const scope = new Scope();
    try {
      const store = await open(scope, dir, options, stop);
      const result = await use(store);
      if (stop === "close") await store.close();
      return result;
    } finally {
      await scope.close();
    }
  };
}

export const jettison = engine(async (scope, dir, options) => {
  const driver = new Driver(new Child(scope, process.execPath, [path.join(import.meta.dirname, "jettison-driver.js")]));
  const recovery = await driver.call("open", dir, { ...SIZES, ...options });
  return remote((...call) => driver.call(...call), { recovery });
});

/** Runs that end cleanly share one JVM, which lasts as long as `sharedScope`. */
export function javaEngine(sharedScope, line) {
  let shared;
  return engine(async (scope, dir, options, stop) => {
    const driver = stop === "kill" ? startStoreDriver(scope, line) : (shared ??= startStoreDriver(sharedScope, line));
    await driver.call("open", dir, javaSettings(options));
    return remote((method, ...args) => driver.call(method, dir, ...args), {
      async createTopic(topicName, { queues }) {
        const config = { order: false, perm: 6, topicFilterType: "SINGLE_TAG", topicSysFlag: 0, topicName };
        editTopicTable(
          dir,
          (table) => (table[topicName] = { ...config, readQueueNums: queues, writeQueueNums: queues }),
        );
      },
      async deleteTopic(topic) {
        editTopicTable(dir, (table) => delete table[topic]);
        await driver.call("deleteTopic", dir, topic);
      },
    });
  });
}

export const FIRST_FILE = "0".repeat(20);

export function flipBit(dir, file, position) {
  const bytes = fs.readFileSync(path.join(dir, file));
  bytes[position] ^= 1;
  fs.writeFileSync(path.join(dir, file), bytes);
}

export function removeDerivedFiles(dir) {
  for (const name of ["consumequeue", "consumequeue_ext", "index"]) fs.removeSync(path.join(dir, name));
}

/** Leaves the store so that RocketMQ rebuilds every queue from the start of the log. */
export function forceJavaRebuild(dir) {
  removeDerivedFiles(dir);
  fs.removeSync(path.join(dir, "checkpoint"));
  fs.ensureFileSync(path.join(dir, "abort"));
}
