import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const KEPT_OUTPUT_CHARACTERS = 4000;
const LISTEN_TIMEOUT_MS = 120_000;
const running = new Set();
/** Node parses these certificates at every start, which can take 100 ms, and nothing here speaks TLS. */
const INHERITED_ENV = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

/** A child process that the benchmark always ends, and whose last words go into its errors. */
export class Child {
  #output = "";

  constructor(name, [program, ...args], env = {}) {
    this.name = name;
    this.process = spawn(program, args, { env: { ...INHERITED_ENV, ...env } });
    this.pid = this.process.pid;
    running.add(this);
    const keep = (text) => (this.#output = (this.#output + text).slice(-KEPT_OUTPUT_CHARACTERS));
    for (const stream of [this.process.stdout, this.process.stderr]) stream.on("data", keep);
    this.process.stdin.on("error", keep);
    this.process.on("error", keep);
    this.ended = new Promise((resolve) => this.process.on("close", resolve)).then(() => running.delete(this));
  }

  failure(what) {
    return new Error(`${this.name} ${what}. Its last output:\n${this.#output}`);
  }

  async kill(signal = "SIGKILL") {
    this.process.kill(signal);
    await this.ended;
  }

  stop() {
    return this.kill();
  }

  async listening(port) {
    const deadlineMs = Date.now() + LISTEN_TIMEOUT_MS;
    while (!(await accepts(port))) {
      if (!running.has(this) || Date.now() > deadlineMs) throw this.failure(`did not listen on port ${port}`);
      await sleep(5);
    }
    return this;
  }
}

/** A child that answers commands: see peers/serve.js. */
export class Peer extends Child {
  #replies = createInterface({ input: this.process.stdout })[Symbol.asyncIterator]();

  async call(command, request = {}) {
    this.process.stdin.write(`${JSON.stringify({ ...request, command })}\n`);
    const { value, done } = await this.#replies.next();
    if (value?.startsWith("{")) return JSON.parse(value);
    if (done) await this.ended;
    throw this.failure(`failed in "${command}"`);
  }

  /** An orderly exit, in which a profiler can write its file. */
  async stop() {
    this.process.stdin.end();
    await this.ended;
  }
}

export const stopAll = () => Promise.all([...running].map((child) => child.stop()));
export const killAll = () => Promise.all([...running].map((child) => child.kill()));

function accepts(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function isFree(port) {
  const server = createServer().listen(port, "127.0.0.1");
  return once(server, "listening").then(
    () => once(server.close(), "close").then(() => true),
    () => false,
  );
}

/** A broker also takes the port two below its own and the one above. These lie below the kernel's ephemeral range. */
export async function freePorts() {
  for (;;) {
    const base = 20_000 + 5 * Math.floor(Math.random() * 2000);
    const free = await Promise.all([0, 1, 2, 3, 4].map((step) => isFree(base + step)));
    if (free.every(Boolean)) return { namesrv: base, broker: base + 3 };
  }
}
