import { describe, expect, test } from "vitest";
import { SimulatedClock } from "../../src/testing/simulated-clock.js";
import { ECHO, eventually, frame, rawPeer, remotingClient, serve } from "./support.js";

const [KIB, MIB] = [1024, 1024 * 1024];
const LARGE = 1;
const upload = (bytes) => frame({ code: ECHO, body: Buffer.alloc(bytes) });
const send = { code: ECHO, body: Buffer.alloc(100_000) };

/** On a clock that stands still until the test moves it, so that nothing is ever closed by chance. */
async function serveSlowPeers(limits, replyBytes = 8 * MIB) {
  const clock = new SimulatedClock();
  const body = Buffer.alloc(replyBytes);
  const server = await serve({ clock, limits, metricsPort: 0, handlers: { [LARGE]: () => ({ body }) } });
  const client = remotingClient();
  await client.call(server.address, { code: ECHO });
  /** Resolves when the server has read all that the peer has written, or has stopped reading it. */
  const heard = async ({ socket }) => {
    const ours = () => [...server.connections].find(({ remotePort }) => remotePort === socket.localPort).socket;
    await eventually(() => expect(ours().isPaused() || ours().bytesRead === socket.bytesWritten).toBe(true));
  };
  const write = (peer, bytes) => (peer.socket.write(bytes), heard(peer));
  const passSecond = () => clock.advance(1000).then(() => clock.nextTurn());
  const deafPeer = async () => {
    const peer = await rawPeer(server);
    peer.socket.pause();
    await write(peer, Buffer.concat(Array.from({ length: 10 }, () => frame({ code: LARGE }))));
  };
  return { server, client, write, deafPeer, passSecond };
}

describe("a peer that does not finish its frame", () => {
  test("holds up no smaller frame, even with fifteen others", async () => {
    const { server, client, write } = await serveSlowPeers();
    // Sixteen of these, with their overhead, are the whole budget.
    const prefix = upload(0).subarray(0, 8);
    prefix.writeUInt32BE(16 * MIB - 512 - 4);
    for (let count = 0; count < 16; count++) await write(await rawPeer(server), prefix);
    expect(server.inFlightBytes).toBeGreaterThan(200 * MIB);
    expect((await client.call(server.address, send)).body).toHaveLength(100_000);
  });

  test("is closed a second after another needs its memory, and one that goes on is not", async () => {
    const { server, write, passSecond } = await serveSlowPeers({ maxInFlightBytes: 2300 * KIB });
    const [stalled, slow, waiting] = [await rawPeer(server), await rawPeer(server), await rawPeer(server)];
    const bytes = upload(MIB);
    for (const peer of [stalled, slow]) await write(peer, bytes.subarray(0, 1000));
    await passSecond();
    await passSecond();
    expect(server.connections.size).toBe(4);

    await write(waiting, upload(500 * KIB));
    await write(stalled, bytes.subarray(1000, 2000));
    await write(slow, bytes.subarray(1000, 50_000));
    await passSecond();
    await stalled.closed;
    const metrics = await (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text();
    expect(metrics).toContain("jettison_stalled_connections_total 1\n");
    slow.socket.write(bytes.subarray(50_000));
    await eventually(() => expect([waiting.received.length, slow.received.length]).toEqual([1, 1]));
  });
});

describe("peers that do not read", () => {
  test("leave room for requests", async () => {
    const { server, client, deafPeer } = await serveSlowPeers();
    for (let count = 0; count < 12; count++) await deafPeer();
    expect(server.inFlightBytes).toBeGreaterThan(128 * MIB);
    expect((await client.call(server.address, send)).body).toHaveLength(100_000);
  });

  test("are held to the budget however many they are, and are closed", async () => {
    const { server, deafPeer, passSecond } = await serveSlowPeers({ maxInFlightBytes: 64 * MIB });
    for (let count = 0; count < 40; count++) await deafPeer();
    expect(server.inFlightBytes).toBeLessThan((64 + 9) * MIB);
    await eventually(() => passSecond().then(() => expect(server.inFlightBytes).toBeLessThan(33 * MIB)));
  });

  test("are told from one that reads a large reply slowly", async () => {
    const { server, write, passSecond } = await serveSlowPeers({ maxInFlightBytes: 64 * MIB }, 200 * MIB);
    const { socket } = await rawPeer(server);
    socket.removeAllListeners("data").pause();
    await write({ socket }, frame({ code: LARGE }));
    for (let second = 1; second <= 4; second++) {
      const target = socket.bytesRead + 24 * MIB;
      await new Promise((resolve) => {
        const count = () => socket.bytesRead > target && resolve(socket.off("data", count).pause());
        socket.on("data", count).resume();
      });
      await passSecond();
      expect(server.connections.size).toBe(2);
    }
    await eventually(() => passSecond().then(() => expect(server.connections.size).toBe(1)));
  });
});
