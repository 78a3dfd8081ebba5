import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { startBroker } from "../../src/serve/start-broker.js";
import { parseMessageId } from "../../src/format/message-id.js";
import { openStore } from "../../src/store/open-store.js";
import {
  Answer,
  closedAfterTest,
  Code,
  PATIENTLY,
  Peer,
  recordingLogger,
  runBroker,
  runCluster,
  scratchDir,
  SMALL_FILES,
} from "./support.js";

const get = (broker, path) => fetch(`http://127.0.0.1:${broker.metricsPort}${path}`);

test("a broker around an open store serves it and leaves it open", async () => {
  const store = closedAfterTest(await openStore({ dir: scratchDir(), ...SMALL_FILES }));
  await store.createTopic("orders", { queues: 1 });
  const broker = await runBroker({ store });
  await new Peer(broker).send("orders", "remote");
  await Promise.all([broker.close(), broker.close()]);

  await store.append({ topic: "orders", body: "local" });
  expect(store.read({ topic: "orders", queueId: 0 }).messages.map(({ body }) => `${body}`)).toEqual([
    "remote",
    "local",
  ]);
  await expect(runBroker({ store, flush: "async" })).rejects.toThrow(/"flush".* openStore/);
});

test("stopping answers held pulls and every send that it stored, and closes the store cleanly", async () => {
  const { peer, broker, store } = await runCluster();
  await peer.createTopic("quiet");
  const held = peer.pull("quiet", 0, { holdMs: 50_000 });
  const sends = Array.from({ length: 500 }, () => peer.send("orders", "x").catch((error) => error));
  await peer.caughtUp();
  await broker.close();

  expect((await held).code).toBe(Answer.PULL_NOT_FOUND);
  expect((await Promise.all(sends)).filter(({ code }) => code === 0)).toHaveLength(500);
  const reopened = closedAfterTest(await openStore({ dir: store.dir }));
  expect([reopened.recovery.lastStop, reopened.topicInfo("orders").messages]).toEqual(["clean", 500]);
});

test("a store that its program closes first ends held pulls, and the broker still stops", async () => {
  const { peer, broker, store } = await runCluster();
  const held = peer.pull("orders", 0, { holdMs: 50_000 });
  await peer.caughtUp();
  await store.close();
  expect((await held).code).toBe(Answer.SERVICE_NOT_AVAILABLE);
  expect((await peer.send("orders", "x")).code).toBe(Answer.SERVICE_NOT_AVAILABLE);
  await broker.close();
});

test("a broker that cannot listen gives its store back", async () => {
  const [taken, dir] = [await runBroker(), scratchDir()];
  await expect(runBroker({ dir, port: taken.port })).rejects.toMatchObject({ code: "LISTEN_FAILED" });
  await runBroker({ dir });
});

test("the log says at start whether messages expire", async () => {
  const logger = recordingLogger();
  await runBroker({ logger });
  expect(logger.lines).toContainEqual(expect.objectContaining({ retentionHours: 72 }));
  await runBroker({ logger, retentionMs: null });
  expect(logger.lines).toContainEqual(expect.objectContaining({ message: "Messages do not expire" }));
});

test.each([
  [{ dir: undefined }, /Give dir/],
  [{ brokerName: "a,b" }, /brokerName/],
  [{ namesrv: "127.0.0.1:port" }, /not an address/],
  [{ advertise: "0.0.0.0" }, /real address/],
  [{ autoCreateTopics: "false" }, /true or false/],
  [{ autoCreateBlockMs: -1 }, /autoCreateBlockMs/],
  [{ permission: 6 }, /read-write/],
])("the options %j are refused", async (options, reason) => {
  await expect(startBroker({ dir: scratchDir(), port: 0, ...options })).rejects.toThrow(reason);
});

test("a client that knows only the name server reaches a broker behind a forwarder", async () => {
  const forwarder = createServer((socket) => {
    const upstream = connect(broker.port, "127.0.0.1");
    for (const end of [socket, upstream]) end.on("error", () => {});
    socket.pipe(upstream).pipe(socket);
  });
  await once(forwarder.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void forwarder.close());
  const advertise = `127.0.0.1:${forwarder.address().port}`;
  const { broker, routes } = await runCluster({ advertise });

  const { brokerDatas } = await routes.json(Code.GET_ROUTEINFO_BY_TOPIC, { topic: "orders" });
  expect(brokerDatas[0].brokerAddrs).toEqual({ 0: advertise });
  const { fields } = await new Peer(forwarder.address()).send("orders", "x");
  expect(parseMessageId(fields.msgId).host.text).toBe(advertise);
});

test("the metrics count traffic, lag, deletions and erasure", async () => {
  const { peer, broker, store } = await runCluster({ metricsPort: 0 });
  await peer.sendMany("orders", 3);
  await peer.pull("orders", 0, { maxMsgNums: 2, commitOffset: 1 });
  await peer.send("doomed", "x");
  await (
    await store.deleteTopic("doomed", { erase: true })
  ).reclaimed;

  const text = await (await get(broker, "/metrics")).text();
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      "jettison_received_messages_total 4",
      "jettison_delivered_messages_total 2",
      'jettison_group_lag_messages{group="billing"} 2',
      "jettison_deleted_topics_total 1",
      "jettison_erasure_pending_topics 0",
      expect.stringMatching(/^jettison_erased_bytes_total [1-9]/),
    ]),
  );
});

test("the health check fails while no name server knows the broker", async () => {
  const { broker, nameServer } = await runCluster({ metricsPort: 0 });
  expect((await get(broker, "/health")).status).toBe(200);
  await nameServer.close();
  await expect.poll(async () => (await get(broker, "/health")).status, PATIENTLY).toBe(503);
});
