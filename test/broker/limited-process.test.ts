// A broker in its own process, with little memory and few descriptors, while another client goes on sending.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { rawPeer } from "../remoting/support.js";
import { Answer, batchBody, Code, PATIENTLY, Peer, scratchDir } from "./support.js";

const LIBRARY = fileURLToPath(new URL("../../dist/index.js", import.meta.url));
const PROGRAM = `
  const { startBroker } = await import(process.argv[1]);
  console.log((await startBroker({ dir: process.argv[2], port: 0, commitLogFileSize: 2 ** 23 })).port);`;

async function limitedBroker(descriptors, heapMib = 512) {
  const node = [process.execPath, `--max-old-space-size=${heapMib}`, "--input-type=module", "-e", PROGRAM];
  const script = `ulimit -n ${descriptors} && exec "$@"`;
  const child = spawn("sh", ["-c", script, "sh", ...node, LIBRARY, scratchDir()], { stdio: ["ignore", "pipe", 2] });
  const ended = once(child, "close");
  onTestFinished(() => (child.kill("SIGKILL"), ended));
  const broker = { port: Number(await once(createInterface(child.stdout), "line")) };
  const bystander = new Peer(broker);
  await bystander.createTopic("orders");
  return { broker, bystander };
}

test("a batch with many shared keys is stored, and a heartbeat of five million objects refused", async () => {
  const { broker, bystander } = await limitedBroker(1024);
  const peer = new Peer(broker);
  const header = { b: "orders", e: 0, m: true, i: `KEYS\x01${"k ".repeat(16_000)}` };
  await peer.must(Code.SEND_BATCH_MESSAGE, header, batchBody(Array.from({ length: 10_000 }, () => ({ body: "four" }))));
  const heartbeat = Buffer.from(`{"clientID":"c","producerDataSet":[${"{},".repeat(5_000_000)}{}]}`);
  expect((await peer.ask(Code.HEART_BEAT, {}, heartbeat)).remark).toMatch(/at most 250000 objects/);
  expect((await bystander.send("orders", "next")).fields.queueOffset).toBe("10000");
});

test.runIf(process.platform === "linux")("idle connections leave the store its descriptors", async () => {
  const { broker, bystander } = await limitedBroker(256);
  let closed = 0;
  for (let count = 0; count < 300; count++) void (await rawPeer(broker)).closed.then(() => closed++);
  await expect.poll(() => closed, PATIENTLY).toBe(301 - 128);

  const newcomer = new Peer(broker);
  await newcomer.createTopic("refunds");
  // Enough for new log files.
  for (const peer of [bystander, newcomer, bystander, newcomer, bystander]) {
    expect((await peer.send("refunds", Buffer.alloc(3_000_000))).code).toBe(0);
  }
});

test("heartbeats cannot fill the heap, and a usual one is still taken", async () => {
  const { broker, bystander } = await limitedBroker(1024, 64);
  const peer = new Peer(broker);
  const beat = (body) => peer.ask(Code.HEART_BEAT, {}, Buffer.from(JSON.stringify({ clientID: "c", ...body })));
  // A name that is cut from the request's text would keep all of it.
  const padding = "x".repeat(4_000_000);
  for (let count = 0; count < 25; count++) {
    expect((await beat({ padding, producerDataSet: [{ groupName: `a-name-of-some-length-${count}` }] })).code).toBe(0);
  }
  const groups = (round) => Array.from({ length: 10_000 }, (_, index) => ({ groupName: `${round}-${index}` }));
  let round = 0;
  while ((await beat({ producerDataSet: groups(round) })).code === 0) round++;
  expect((await beat({ producerDataSet: groups(round) })).code).toBe(Answer.SYSTEM_BUSY);
  expect((await beat({ producerDataSet: groups(0) })).code).toBe(0);
  await bystander.heartbeat("one", { orders: "*" });

  await peer.client.close();
  const next = new Peer(broker);
  const body = { clientID: "c", producerDataSet: groups(0) };
  await expect.poll(async () => (await next.ask(Code.HEART_BEAT, {}, body)).code, PATIENTLY).toBe(0);
});
