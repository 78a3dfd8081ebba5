// Creates two topics, fills and reads them, deletes one with erasure, sees its space come back, and reopens the store.
// It works in a temporary directory, and removes it at the end.
import fs from "fs-extra";
import { openStore } from "jettison-mq";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";

const SECRET = "card-4242";
const SMALL_FILES = {
  commitLogFileSize: 1024 * 1024,
  consumeQueueFileSize: 20_000,
  indexSlots: 100,
  indexEntries: 4000,
};

const dir = await fs.realpath(await fs.mkdtemp(join(tmpdir(), "jettison-demo-")));
let store;
try {
  store = await openStore({ dir, ...SMALL_FILES, compaction: true });

  console.log("1. Create two topics, and fill them");
  await store.createTopic("orders", { queues: 2 });
  await store.createTopic("audit", { queues: 1 });
  for (let n = 0; n < 100; n++) {
    await store.appendBatch([
      { topic: "orders", body: `order ${n}, paid with ${SECRET}`.padEnd(4000), keys: `o-${n}` },
      { topic: "audit", body: `entry ${n}` },
    ]);
  }
  await showState();

  console.log("\n2. Read");
  for (const { queueOffset, body } of store.read({ topic: "orders", queueId: 0, max: 2 }).messages) {
    show(`offset ${queueOffset}`, String(body).trim());
  }
  show("key o-17", store.queryByKey({ topic: "orders", key: "o-17" })[0].body.toString().trim());

  console.log("\n3. Delete orders, erase its bytes and get its space back");
  const { messages, timingsMs, dataVersion, reclaimed } = await store.deleteTopic("orders", { erase: true });
  show("deleted", `${messages} messages, durable after ${timingsMs.total.toFixed(1)} ms`);
  show("data version", dataVersion.counter);
  show("erased", `${(await reclaimed).erasure.erasedBytes} bytes, in the background`);
  await showState();

  console.log("\n4. Reopen the store, and use the name again");
  await store.close();
  store = await openStore({ dir, ...SMALL_FILES });
  await store.createTopic("orders", { queues: 2 });
  const { queueOffset } = await store.append({ topic: "orders", body: "a new start" });
  show("first offset", queueOffset);
  show("key o-17", `${store.queryByKey({ topic: "orders", key: "o-17" }).length} messages`);
  showTopics();
} finally {
  await store?.close();
  await fs.remove(dir);
}

function show(label, value) {
  console.log(`   ${label.padEnd(14)} ${value}`);
}

function showTopics() {
  const topics = store.listTopics().filter(({ system }) => !system);
  show("topics", topics.map(({ name, messages }) => `${name} (${messages})`).join(", "));
}

async function showState() {
  showTopics();
  const files = (await fs.readdir(dir, { recursive: true })).filter((file) => fs.statSync(join(dir, file)).isFile());
  const mapped = await mappedByKernel();
  for (const file of files.filter((file) => /^(commitlog|consumequeue)/.test(file)).sort()) {
    show(mapped.has(file) ? "file, mapped" : "file", file);
  }
  const { mappedFiles, mappedBytes, commitLog } = store.stats();
  show("log", `${commitLog.storedBytes} bytes stored`);
  show("mappings", `${mappedFiles} files, ${mappedBytes} bytes`);
  // Closing a descriptor of the lock file may release the lock on some systems, so it is left alone.
  const holders = files.filter((file) => file !== "lock" && fs.readFileSync(join(dir, file)).includes(SECRET));
  show(`"${SECRET}"`, `is in ${holders.join(", ") || "no file"}`);
}

/** Linux lists what a process maps. Elsewhere the set is empty. */
async function mappedByKernel() {
  const maps = await fs.readFile("/proc/self/maps", "utf8").catch(() => "");
  const ours = maps.split("\n").filter((line) => line.includes(dir));
  return new Set(ours.map((line) => relative(dir, line.slice(line.indexOf(dir)))));
}
