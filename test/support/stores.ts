import { createHash } from "node:crypto";
import { closeSync, cpSync, openSync, readdirSync, readFileSync, statSync, writeSync } from "node:fs";
import { join, relative } from "node:path";
import { onTestFinished } from "vitest";
import { openStore } from "../../src/index.js";
import { segmentName } from "../../src/mapped/mapped-file-queue.js";
import { scratchDirectory } from "../os/mappers.js";

/** Small files, so that a few messages cross their ends. */
export const SMALL = {
  commitLogFileSize: 8192,
  consumeQueueFileSize: 200,
  indexSlots: 16,
  indexEntries: 64,
  reserveBytes: 4096,
};

/** Closed when the test ends. */
export async function open(dir: string, options = {}) {
  const store = await openStore({ dir, ...SMALL, ...options });
  onTestFinished(() => store.close());
  return store;
}

/** A new store whose topics have one queue each. */
export async function storeWith(topics: string[], options = {}) {
  const store = await open(scratchDirectory(), options);
  await Promise.all(topics.map((name) => store.createTopic(name, { queues: 1 })));
  return store;
}

export async function reopen(store, options = {}) {
  await store.close();
  return open(store.dir, options);
}

/** The files as a kill would leave them now. */
export function killedCopy(store) {
  const dir = scratchDirectory();
  cpSync(store.dir, dir, { recursive: true, preserveTimestamps: true });
  return dir;
}

export const numbered = (prefix: string, count: number, first = 0) =>
  Array.from({ length: count }, (_, index) => `${prefix}${first + index}`);

/** Appends one message for each body, with the body as its key, and returns the results. */
export function fill(store, topic: string, bodies: string[], extra = {}) {
  return store.appendBatch(bodies.map((body) => ({ topic, body, keys: [body], ...extra })));
}

export function readAll(store, topic: string, queueId = 0) {
  const messages = [];
  for (let offset = 0; ;) {
    const result = store.read({ topic, queueId, offset, max: 7 });
    messages.push(...result.messages);
    if ((offset = result.nextOffset) >= result.maxOffset) return messages;
  }
}

export const texts = (messages) => messages.map(({ body }) => body.toString());
export const bodiesOf = (store, topic: string, queueId = 0) => texts(readAll(store, topic, queueId));
export const offsetOf = ({ msgId }) => parseInt(msgId.slice(-16), 16);
export const withCode = (code: string) => ({ name: "JettisonError", code });

export function filesUnder(dir: string) {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath ?? entry.path, entry.name));
}

export function filesContaining(dir: string, marker: string) {
  return filesUnder(dir).flatMap((path) => (readFileSync(path).includes(marker) ? [relative(dir, path)] : []));
}

/** Every name, with each file's content and time. */
export function fingerprintOf(dir: string) {
  const describe = (path) => [createHash("md5").update(readFileSync(path)).digest("hex"), statSync(path).mtimeMs];
  return [readdirSync(dir, { recursive: true }).sort(), filesUnder(dir).sort().map(describe)];
}

export function overwrite(path: string, position: number, bytes: Uint8Array) {
  const descriptor = openSync(path, "r+");
  writeSync(descriptor, bytes, 0, bytes.length, position);
  closeSync(descriptor);
}

export function flipBit(path: string, position: number) {
  overwrite(path, position, Buffer.from([readFileSync(path)[position] ^ 0x10]));
}

/** The file and position of a place in a log of small files. */
export function inLog(dir: string, physicalOffset: number): [string, number] {
  const position = physicalOffset % SMALL.commitLogFileSize;
  return [join(dir, "commitlog", segmentName(physicalOffset - position)), position];
}

export const queueFile = (dir: string, topic: string, base = 0) =>
  join(dir, "consumequeue", topic, "0", segmentName(base));

/** A logger that keeps what it is given. */
export function recordingLogger() {
  const lines = [];
  const at = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
