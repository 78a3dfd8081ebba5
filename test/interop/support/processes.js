import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

/** Owns the directories, processes and servers of a test, and removes them in reverse order. */
export class Scope {
  #cleanups = [];

  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** Closes `resource` with the scope. */
  own(resource) {
    this.defer(() => resource.close());
    return resource;
  }

  tempDir() {
    const dir = fs.mkdtempSync(path.join(os.tmpdir(), "jettison-interop-"));
    this.defer(() => fs.rmSync(dir, { recursive: true, force: true }));
    return dir;
  }

  async close() {
    const errors = [];
    while (this.#cleanups.length > 0) await (async () => this.#cleanups.pop()())().catch((error) => errors.push(error));
    if (errors.length > 0) throw errors[0];
  }
}

const KEPT_OUTPUT_CHARACTERS = 20_000;

/** A child process. Emits "line" for each line of its standard output. */
export class Child extends EventEmitter {
  /** The end of all it printed, for error messages. */
  output = "";
  #process;

  constructor(scope, command, args, options = {}) {
    super();
    this.#process = spawn(command, args, { ...options, env: { ...process.env, ...options.env } });
    this.pid = this.#process.pid;
    this.exited = once(this.#process, "close");
    this.#process.stdin.on("error", () => {});
    for (const stream of [this.#process.stdout, this.#process.stderr]) {
      stream.on("data", (chunk) => (this.output = (this.output + chunk).slice(-KEPT_OUTPUT_CHARACTERS)));
    }
    createInterface({ input: this.#process.stdout }).on("line", (line) => this.emit("line", line));
    scope.defer(() => this.kill());
  }

  writeLine(line) {
    this.#process.stdin.write(`${line}\n`);
  }

  /** Resolves to the exit code, or to null if the signal ended it. */
  async kill(signal = "SIGKILL") {
    this.#process.kill(signal);
    return (await this.exited)[0];
  }

  /** Waits for `promise`, but fails with the child's output if the child ends first. */
  whileAlive(promise) {
    const died = this.exited.then(([code, signal]) => {
      throw new Error(`${this.#process.spawnfile} ended with ${signal ?? code}:\n${this.output}`);
    });
    return Promise.race([promise, died]);
  }

  printed(pattern) {
    return this.whileAlive(
      new Promise((resolve) => {
        const check = () => pattern.test(this.output) && resolve();
        for (const stream of [this.#process.stdout, this.#process.stderr]) stream.on("data", check);
        check();
      }),
    );
  }
}

/** Calls methods in a child that speaks the drivers' protocol (see Driver.java), and collects its events by name. */
export class Driver {
  #waiting = new Map();
  #events = new Map();
  #nextId = 0;
  #arrivals = 0;

  constructor(child) {
    this.child = child;
    child.on("line", (line) => {
      // The JVM and the logging libraries print notices of their own.
      if (!line.startsWith("{")) return;
      const reply = JSON.parse(line);
      if (reply.event) return void this.events(reply.event).push({ ...reply.value, arrival: this.#arrivals++ });
      this.#waiting.get(reply.id)(reply);
      this.#waiting.delete(reply.id);
    });
  }

  /** A list that grows as events arrive. `arrival` orders them across lists. */
  events(name) {
    if (!this.#events.has(name)) this.#events.set(name, []);
    return this.#events.get(name);
  }

  async call(method, ...args) {
    const id = this.#nextId++;
    this.child.writeLine(JSON.stringify({ id, method, args }));
    const { result, error } = await this.child.whileAlive(new Promise((resolve) => this.#waiting.set(id, resolve)));
    if (error) throw new Error(`${method}: ${error}`);
    return result;
  }
}

// Below the kernel's ephemeral range, so no outgoing connection takes a port while its server restarts.
// Each test worker has a range of its own.
const PORTS_PER_WORKER = 400;
let nextPort = 11_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 12) * PORTS_PER_WORKER;

async function isFree(port) {
  const server = net.createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch {
    return false;
  }
  await once(server.close(), "close");
  return true;
}

/** A Java broker also listens two ports lower and one higher, so those are free too. */
export async function freePort() {
  for (;;) {
    const port = (nextPort += 4);
    if ((await Promise.all([port - 2, port, port + 1].map(isFree))).every(Boolean)) return port;
  }
}
