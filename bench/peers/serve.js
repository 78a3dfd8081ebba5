import { createInterface } from "node:readline";

/** Answers commands, one line of JSON each way, until standard input ends. A failure ends the process. */
export async function serve(commands) {
  for await (const line of createInterface({ input: process.stdin })) {
    const { command, ...request } = JSON.parse(line);
    console.log(JSON.stringify((await commands[command](request)) ?? {}));
  }
  process.exit(0);
}

/** Runs `work`, and gives the milliseconds that it took. */
export async function timed(work) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

export function inParallel(width, work) {
  return Promise.all(Array.from({ length: width }, (_, id) => work(id)));
}
