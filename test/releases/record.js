// node test/releases/record.js BUILT_CHECKOUT NAME
// Records a release in test/fixtures/jettison-NAME: what it offers to programs, and a store that it wrote.
import fs from "fs-extra";
import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ERASED_MARKER, messagesOf } from "./contents.js";
import { commands, declarations, dial, load, requestCodes, values } from "./surface.js";

const CONSUMER_SEND_MSG_BACK = 36;
const SMALL = { commitLogFileSize: 4096, consumeQueueFileSize: 200, indexSlots: 16, indexEntries: 160 };
/** The store's clock runs in the past, so that its delays are due whenever it is opened. */
const CLOCK_START_MS = Date.UTC(2024, 0, 1);

const [root, name, role] = [resolve(process.argv[2]), ...process.argv.slice(3)];
const fixture = join(import.meta.dirname, "../fixtures", `jettison-${name}`);
const range = (from, length) => Array.from({ length }, (_, index) => from + index);

/** One line for each member, so that the file can be read and compared. */
function save(file, sections) {
  const linesOf = (section) => Object.entries(section).map(([key, value]) => `  "${key}": ${JSON.stringify(value)}`);
  const parts = Object.entries(sections).map(([key, section]) => `"${key}": {\n${linesOf(section).join(",\n")}\n}`);
  fs.outputFileSync(join(fixture, file), `{\n${parts.join(",\n")}\n}\n`);
}

async function recordSurface() {
  const dir = fs.mkdtempSync(join(tmpdir(), "jettison-"));
  const codes = [...range(0, 25_000), ...range(200_000, 1000)];
  save("surface.json", {
    values: await values(root),
    declarations: declarations(root),
    commands: await commands(root),
    requestCodes: await requestCodes(root, dir, { broker: codes, namesrv: codes }),
  });
  fs.removeSync(dir);
}

async function openToBeKilled() {
  const { disk, clock } = new (await load(root, "jettison-mq/mapped")).MappingPool();
  const killer = { batchesLeft: Infinity };
  const reached = (step) =>
    step === "erase-journaled" && killer.batchesLeft-- === 0 && process.kill(process.pid, "SIGKILL");
  const nowMs = () => CLOCK_START_MS + Math.round(performance.now());
  const options = { ...SMALL, reserveBytes: 4096, disk: { ...disk, reached }, clock: { ...clock, nowMs } };
  return { store: await (await load(root)).openStore({ dir: join(fixture, "store"), ...options }), killer };
}

async function writeStore() {
  let { store, killer } = await openToBeKilled();
  const broker = await (await load(root)).startBroker({ store, port: 0 });
  const { request, close } = await dial(broker.address);
  const append = (topic, text, extra) => {
    const body = ["users", "sessions"].includes(topic) ? `${ERASED_MARKER} ${text}` : `${topic} ${text}`;
    return store.append({ topic, body, tag: "eu", keys: [`${topic}-${text}`], properties: { région: "ü" }, ...extra });
  };
  const sendBack = async ({ msgId }, delayLevel) => {
    const fields = { group: "billing", offset: String(parseInt(msgId.slice(-16), 16)), delayLevel: String(delayLevel) };
    const { code, remark } = await request(CONSUMER_SEND_MSG_BACK, fields);
    if (code !== 0) throw new Error(remark);
  };

  await store.createTopic("orders", { queues: 2, protected: true, retentionMs: 4e12 });
  for (const topic of ["users", "sessions", "logs", "reborn"]) await store.createTopic(topic, { queues: 1 });
  for (const number of range(0, 12)) {
    for (const topic of ["orders", "users", "sessions", "logs", "reborn"]) await append(topic, number);
  }
  for (const topic of ["orders", "users", "sessions", "logs", "reborn"]) {
    await append(topic, "delayed-and-delivered", { delayLevel: 1 });
    await append(topic, "delayed", { delayLevel: 18 });
    await sendBack(await append(topic, "dead-letter"), -1);
    await sendBack(await append(topic, "retried"), 18);
    await store.commitOffset({ topic, group: "billing", queueId: 0, offset: 3 });
  }
  close();
  await broker.close();
  while (!messagesOf(store, "reborn").at(-1).body.endsWith("delivered")) await sleep(50);
  // Delivery is at least once. Opened anew, the store is sure not to repeat those deliveries after the kill.
  await store.close();
  ({ store, killer } = await openToBeKilled());
  await store.commitOffset({ topic: "orders", group: "audit", queueId: 1, offset: 5 });
  await store.purgeTopic("logs", { caller: "fixture" });
  await store.purgeTopic("sessions", { erase: true, caller: "fixture" });
  await store.deleteTopic("reborn", { caller: "fixture" });
  await store.createTopic("reborn", { queues: 1 });
  for (const topic of ["logs", "reborn"]) await append(topic, "afterwards");
  await store.reclaimed();
  await store.flush();

  // Erasure begins a turn after the deletion has resolved, so this is what the release showed just before its end.
  killer.batchesLeft = 2;
  await store.deleteTopic("users", { erase: true, caller: "fixture" });
  const topics = store.listTopics().filter(({ system }) => !system);
  const byName = (items, describe) => Object.fromEntries(items.map((item) => [item.name, describe(item)]));
  save("contents.json", {
    topics: byName(topics, (topic) => ({
      queues: topic.queues,
      protected: topic.protected,
      retentionMs: topic.retentionMs,
    })),
    messages: byName(topics, (topic) => messagesOf(store, topic.name)),
    offsets: byName(store.listGroups(), ({ offsets }) => offsets),
    history: store.history(),
  });
}

if (role === "writer") {
  await writeStore();
} else {
  fs.removeSync(fixture);
  await recordSurface();
  const { signal } = spawnSync(process.execPath, [...process.argv.slice(1), "writer"], {
    stdio: "inherit",
    timeout: 30_000,
  });
  if (signal !== "SIGKILL") throw new Error("The writer was not killed in mid-erasure.");
}
