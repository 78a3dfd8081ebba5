import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { anonymousMebibytes, HAS_PROC } from "../harness/machine.js";
import { freePorts } from "../harness/processes.js";
import { batchOfRound, newBatch } from "../peers/batch.js";
import { perSecond, read, size, verify } from "./steps.js";

const SENDERS = 16;
const PATIENCE_MS = 60_000;
const MEMORY_SAMPLE_MS = 50;

const withClient = ({ side, dir }) => ({ client: side.newClientPeer(dir) });

const traffic = ({ sends }, bodyBytes) =>
  newBatch({ name: "load", queues: 4, writers: SENDERS, bodyBytes, count: sends });

/** Starts a name server and a broker on an empty store, and gives the time to the first routed send. */
export async function startServers({ side, dir, client }, number, options) {
  const ports = await freePorts();
  await client.call("aim", { namesrv: `127.0.0.1:${ports.namesrv}` });
  const startMs = performance.now();
  const children = await side.startServers(join(dir, String(number)), { flush: "async", ports, ...options });
  const { unrouted } = await client.call("firstSend", { patienceMs: PATIENCE_MS });
  if (unrouted) throw new Error(`The ${side.name} broker started, but its name server gave no route to it.`);
  return { ms: performance.now() - startMs, children, stop: () => Promise.all(children.map((child) => child.stop())) };
}

export async function tcp(bench) {
  for (const bodyBytes of bench.settings.bodySizes) {
    const shape = traffic(bench.settings, bodyBytes);
    const what = `${size(bodyBytes)} over TCP`;
    const samples = await bench.alternate({
      title: `Send and consume ${what}`,
      warmUps: bench.settings.tcpWarmUps,
      async start(session) {
        const { client } = withClient(session);
        await startServers({ ...session, client }, 0, { thrifty: false });
        await client.call("createTopics", shape);
        return { client };
      },
      async round({ side, client }, number) {
        const batch = batchOfRound(shape, number);
        const sent = await client.call("append", batch);
        const sending = { send: perSecond(batch, sent.ms), sendP99: sent.p99Ms };
        if (side === bench.bare) return sending;
        await verify(client, batch);
        const pulled = await read(client, batch);
        return { ...sending, consume: perSecond(batch, pulled.ms), consumeP99: pulled.p99Ms };
      },
    });
    bench.row(`Send ${what}`, "messages/s", samples.send, { target: 1.5 });
    bench.row(`Send ${what}, p99`, "ms", samples.sendP99, { target: 1 });
    bench.row(`Consume ${what}`, "messages/s", samples.consume, { target: 1.5 });
    bench.row(`Consume ${what}, p99 of a pull`, "ms", samples.consumeP99, { target: 1 });
  }
}

export async function startup(bench) {
  const title = "Start name server and broker, to the first routed send";
  const { ms } = await bench.alternate({
    title,
    start: withClient,
    async round(session, number) {
      const { ms, stop } = await startServers(session, number, { thrifty: true });
      await stop();
      return { ms };
    },
  });
  bench.row(title, "ms", ms, { target: 8 });
}

export async function memory(bench) {
  if (!HAS_PROC) return void bench.results.notes.push("Memory is not measured: that needs /proc.");
  const batch = traffic(bench.settings, bench.settings.bodySizes.at(-1));
  const { idle, peak } = await bench.alternate({
    title: "Anonymous memory",
    warmUps: 0,
    rounds: bench.settings.slowRounds,
    start: withClient,
    async round(session, number) {
      const { side, client } = session;
      const { children, stop } = await startServers(session, number, { thrifty: true });
      await sleep(bench.settings.idleMs);
      const idle = anonymousMebibytes(children);
      const load = (async () => {
        await client.call("createTopics", batch);
        await client.call("append", batch);
        if (side !== bench.bare) await verify(client, batch);
        return true;
      })();
      let peak = idle;
      for (let isOver = false; !isOver;) {
        isOver = await Promise.race([load, sleep(MEMORY_SAMPLE_MS, false)]);
        peak = Math.max(peak, anonymousMebibytes(children));
      }
      await stop();
      return { idle, peak };
    },
  });
  bench.row("Anonymous memory, idle", "MiB", idle, { target: 4 });
  bench.row("Anonymous memory, peak under load", "MiB", peak, { target: 4 });
}
