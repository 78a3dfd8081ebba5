import { expect, test, vi } from "vitest";
import { JettisonError } from "../../src/api/errors.js";
import { RequestCode } from "../../src/remoting/codes.js";
import { SimulatedClock } from "../../src/testing/simulated-clock.js";
import { ECHO, eventually, frame, jsonFrame, rawPeer, remotingClient, serve } from "./support.js";

async function serveWithLog() {
  const [clock, warn] = [new SimulatedClock(), vi.fn()];
  const refuse = () => Promise.reject(new JettisonError("INVALID_ARGUMENT", "Not like that."));
  const handlers = { [RequestCode.HEART_BEAT]: refuse, 1: refuse, 2: () => ({ code: 17, remark: "No such topic." }) };
  const logger = { debug() {}, info() {}, error() {}, warn };
  const server = await serve({ clock, logger, handlers, metricsPort: 0 });
  const metrics = async () => (await fetch(`http://127.0.0.1:${server.metricsPort}/metrics`)).text();
  return { server, clock, metrics, warnings: () => warn.mock.calls.map(([fields]) => fields) };
}

test("refused heartbeats are counted, and logged once in ten seconds", async () => {
  const { server, clock, metrics, warnings } = await serveWithLog();
  const client = remotingClient();
  const beat = () => client.request(server.address, { code: RequestCode.HEART_BEAT });
  for (let count = 0; count < 50; count++) await beat();
  await clock.advance(10_000);
  await beat();
  expect(warnings()).toMatchObject([{ reason: "Not like that.", total: 1 }, { total: 51 }]);
  expect(await metrics()).toContain("jettison_refused_heartbeats_total 51\n");
});

test("so are refused oneway requests, and not those whose sender is told", async () => {
  const { server, metrics, warnings } = await serveWithLog();
  const client = remotingClient();
  await client.request(server.address, { code: 1 });
  const { socket, received } = await rawPeer(server);
  for (const code of [ECHO, 2, 1, 999]) socket.write(frame({ code }, { flag: 2 }));
  socket.write(frame({ code: ECHO }));
  await eventually(() => expect(received).toHaveLength(1));
  expect(warnings()).toMatchObject([{ requestCode: 2, reason: "No such topic." }]);
  expect(await metrics()).toContain("jettison_refused_oneway_requests_total 3\n");
});

test("bad frames cannot fill the log", async () => {
  const { server, warnings } = await serveWithLog();
  for (let count = 0; count < 5; count++) {
    const { socket, closed } = await rawPeer(server);
    socket.write(jsonFrame("{"));
    await closed;
  }
  expect(warnings()).toHaveLength(1);
});
