import fs from "fs-extra";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { openStore } from "../../src/store/open-store.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const MAIN = join(ROOT, "dist/cli/main.js");
const PRETEND_TERMINAL = new URL("pretend-terminal.js", import.meta.url).href;
const SMALL_FILES = { commitLogFileSize: 1 << 20, consumeQueueFileSize: 20_000, indexSlots: 100, indexEntries: 4000 };
const CLEAN_ENVIRONMENT = { NAMESRV_ADDR: "", JETTISON_ACCESS_KEY: "", JETTISON_SECRET_KEY: "" };

export function scratch() {
  const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "jettison-cli-")));
  onTestFinished(() => fs.remove(dir));
  return dir;
}

/** Starts the built command. `words` is a list, or a string that is split at spaces. */
export function start(words, { dir, env, cwd = tmpdir(), terminal = false } = {}) {
  const list = [...(Array.isArray(words) ? words : words.split(" ")), ...(dir ? ["--dir", dir] : [])];
  const child = spawn(process.execPath, [...(terminal ? ["--import", PRETEND_TERMINAL] : []), MAIN, ...list], {
    cwd,
    env: { ...process.env, ...CLEAN_ENVIRONMENT, ...env },
  });
  const chunks = { stdout: [], stderr: [] };
  const text = (name) => Buffer.concat(chunks[name]).toString();
  for (const name of Object.keys(chunks)) child[name].on("data", (chunk) => chunks[name].push(chunk));
  child.stdin.on("error", () => {});
  const ended = once(child, "close").then(([status]) => ({
    status,
    stdout: text("stdout"),
    stderr: text("stderr"),
    bytes: Buffer.concat(chunks.stdout),
  }));
  onTestFinished(() => (child.kill("SIGKILL"), ended));
  const waitFor = async (name, wanted) => {
    while (!text(name).includes(wanted)) {
      const result = await Promise.race([once(child[name], "data").then(() => undefined), ended]);
      if (result && !text(name).includes(wanted)) throw new Error(`Ended without "${wanted}": ${result.stderr}`);
    }
    return text(name);
  };
  return { child, ended, waitFor };
}

export function jettison(words, { input = "", ...options } = {}) {
  const { child, ended } = start(words, options);
  child.stdin.end(input);
  return ended;
}

/** Runs a command that must succeed, and parses what it prints. */
export async function json(words, options) {
  const { status, stdout, stderr } = await jettison(`${words} --json`, options);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Runs a command on a terminal, calls `meanwhile` once it asks, and answers. */
export async function answering(answer, words, options, meanwhile = () => {}) {
  const { child, ended, waitFor } = start(words, { ...options, terminal: true });
  await waitFor("stderr", "[y/N]");
  await meanwhile();
  child.stdin.end(answer);
  return ended;
}

export async function inStore(dir, work, options) {
  const store = await openStore({ dir, ...SMALL_FILES, background: false, ...options });
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

/** A closed store. Each topic has two queues, and that many messages, whose bodies are `TOPIC-0` and so on. */
export async function storeWith(messageCounts, { dir = scratch(), ...options } = {}) {
  await inStore(dir, (store) => fill(store, messageCounts), options);
  return dir;
}

export async function fill(storeOrClient, messageCounts) {
  for (const [topic, length] of Object.entries(messageCounts)) {
    await storeOrClient.createTopic(topic, { queues: 2 });
    if (length > 0) await storeOrClient.appendBatch(bodies(topic, length).map((body) => ({ topic, body })));
  }
}

export const bodies = (topic, length) => Array.from({ length }, (_, n) => `${topic}-${n}`);
export const linesOf = ({ stdout }) => stdout.split("\n").slice(0, -1);

export function messageCounts(dir) {
  const count = (store) =>
    store.listTopics().flatMap(({ name, messages, system }) => (system ? [] : [[name, messages]]));
  return inStore(dir, (store) => Object.fromEntries(count(store)), { readOnly: true });
}

function filesUnder(dir) {
  return fs.readdirSync(dir, { recursive: true }).filter((file) => fs.statSync(join(dir, file)).isFile());
}

/** Differs after any change to a file under `dir`. */
export function fingerprint(dir) {
  const describe = (file) => [fs.statSync(join(dir, file)).mtimeMs, fs.readFileSync(join(dir, file), "base64")].join();
  return Object.fromEntries(filesUnder(dir).map((file) => [file, describe(file)]));
}

export const filesHolding = (dir, marker) =>
  filesUnder(dir).filter((file) => fs.readFileSync(join(dir, file)).includes(marker));

/** Leaves a topic's queues without a config, as RocketMQ can. */
export function removeConfig(dir, topic) {
  const path = join(dir, "config/topics.json");
  const table = fs.readJsonSync(path);
  delete table.topicConfigTable[topic];
  fs.writeJsonSync(path, table);
}
