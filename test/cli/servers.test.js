import fs from "fs-extra";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startBroker } from "../../src/serve/start-broker.js";
import { connect } from "../../src/client/connect.js";
import { startNameServer } from "../../src/namesrv/start-name-server.js";
import {
  bodies,
  filesHolding,
  inStore,
  jettison,
  json,
  linesOf,
  messageCounts,
  scratch,
  start,
  storeWith,
} from "./support.js";

async function server(words, options) {
  const running = start(`${words} --port 0 --json`, options);
  return { ...running, ...JSON.parse(await running.waitFor("stdout", "\n")) };
}

function closedAfterTest(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

/** A name server and two brokers, each with five messages of `orders`. */
async function cluster(brokerOptions) {
  const dirs = { a: await storeWith({ orders: 5 }), b: await storeWith({ orders: 5 }) };
  const { address: namesrv } = closedAfterTest(await startNameServer({ port: 0 }));
  const addBroker = async (brokerName, options) =>
    closedAfterTest(
      await startBroker({ dir: dirs[brokerName], port: 0, namesrv, brokerName, ...brokerOptions, ...options }),
    );
  const brokers = { a: await addBroker("a"), b: await addBroker("b") };
  return { namesrv, dirs, brokers, addBroker, env: { NAMESRV_ADDR: namesrv } };
}

const ordersLeft = (dirs) => Promise.all(Object.values(dirs).map(async (dir) => (await messageCounts(dir)).orders));

test("serve takes the store's verbs over the network, logs in JSON, and stops cleanly on SIGTERM", async () => {
  const dir = await storeWith({});
  const { namesrv, child, ended } = await server("serve --namesrv-port 0", { dir });
  const env = { NAMESRV_ADDR: namesrv };
  expect(await json(`topic create users --queues 2 --namesrv ${namesrv}`)).toMatchObject({ created: true });
  expect(await json("send users", { env, input: bodies("users", 9).join("\n") })).toMatchObject({ sent: 9 });
  expect(linesOf(await jettison("consume users", { env })).sort()).toEqual(bodies("users", 9));
  expect(linesOf(await jettison("consume users --group audit --max 4", { env }))).toHaveLength(4);
  expect(await json("group info audit", { env })).toMatchObject({ unread: 5, consumers: [] });
  const deleted = await jettison("topic delete users --erase --wait --force", { env });
  expect(deleted).toMatchObject({ status: 0, stdout: expect.stringMatching(/from NAMESRV_ADDR[^]*Erased/) });
  expect(filesHolding(dir, "users-7")).toEqual([]);

  child.kill("SIGTERM");
  const { status, stderr } = await ended;
  expect(status).toBe(0);
  expect(linesOf({ stdout: stderr }).map((line) => JSON.parse(line).msg)).toContain("Stopped");
  expect(await inStore(dir, (store) => store.recovery.lastStop)).toBe("clean");
});

test("serve stops cleanly on SIGHUP, also when a second one comes while it stops", async () => {
  const dir = await storeWith({ orders: 5 });
  const { child, ended, waitFor } = await server("serve --namesrv-port 0", { dir });
  child.kill("SIGHUP");
  await waitFor("stderr", "Stopping");
  child.kill("SIGHUP");
  expect((await ended).stderr).toContain("Stopped");
  expect(await inStore(dir, (store) => store.recovery.lastStop)).toBe("clean");
});

test("a broker reads broker.conf, lets flags win, names the keys it ignores, and unregisters on SIGINT", async () => {
  const dir = await storeWith({});
  const { namesrv } = await server("namesrv --scan-interval-ms 1000 --broker-timeout-ms 60000");
  const conf = join(scratch(), "broker.conf");
  const settings = { brokerName: "from-file", brokerClusterName: "from-file", storePathRootDir: dir, deleteWhen: "04" };
  const text = Object.entries({ ...settings, namesrvAddr: namesrv }).map((entry) => entry.join("="));
  fs.writeFileSync(conf, text.join("\n"));
  const broker = await server(`broker -c ${conf} --cluster from-flag`);
  expect(broker.dir).toBe(dir);
  expect(await json(`cluster list -n ${namesrv}`)).toMatchObject([
    { cluster: "from-flag", brokerName: "from-file", address: broker.broker, kind: "jettison" },
  ]);
  broker.child.kill("SIGINT");
  expect(await broker.ended).toMatchObject({ status: 0, stderr: expect.stringContaining("deleteWhen") });
  const client = closedAfterTest(await connect({ namesrv }));
  await vi.waitFor(async () => expect(await client.listBrokers()).toEqual([]), { timeout: 30_000 });
});

test("a server that cannot start says why, and does not linger", async () => {
  const dir = await storeWith({});
  const locked = await inStore(dir, () => jettison("serve --port 0 --namesrv-port 0", { dir }));
  expect(locked).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("STORE_LOCKED") });
  const { port } = closedAfterTest(await startNameServer({ port: 0 }));
  const taken = await jettison(`namesrv --port ${port}`);
  expect(taken).toMatchObject({ status: 1, stderr: expect.stringContaining("LISTEN_FAILED") });
});

test("with accounts, only an admin's keys delete a topic", async () => {
  const dir = await storeWith({ orders: 1 });
  const file = join(scratch(), "accounts.json");
  const secretKey = "for this test only";
  const accounts = [
    { accessKey: "ops", secretKey, admin: true },
    { accessKey: "app", secretKey },
  ];
  fs.writeJsonSync(file, { accounts });
  const { namesrv } = await server(`serve --namesrv-port 0 --accounts ${file}`, { dir });
  const as = (key) => ({
    env: { NAMESRV_ADDR: namesrv, JETTISON_ACCESS_KEY: key, JETTISON_SECRET_KEY: key && secretKey },
  });
  for (const key of ["", "app"]) {
    const refused = await jettison("topic delete orders --force", as(key));
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("ACCESS_DENIED") });
  }
  expect(await json("topic delete orders --force", as("ops"))).toMatchObject([{ existed: true, messages: 1 }]);
});

test("the preview shows connected consumers, and a deletion reports every server", async () => {
  const { env, namesrv, dirs } = await cluster();
  const consumer = start("consume orders --group billing --follow", { env });
  await consumer.waitFor("stdout", "orders-4");
  const { stdout } = await jettison("topic delete orders --force", { env });
  expect(stdout).toMatch(/CONNECTED CONSUMER.*\n\S+ +billing +127\.0\.0\.1/);
  for (const server of ["broker a", "broker b", `name server ${namesrv}`]) expect(stdout).toContain(`\n${server} `);
  expect(stdout).toContain("Deleted orders: 4 queues, 10 messages");
  expect(stdout).toMatch(/Up to [\d.]+ KiB of disk space stays.*store compact/);
  expect(await ordersLeft(dirs)).toEqual([undefined, undefined]);
  expect(await consumer.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("TOPIC_NOT_FOUND") });
});

test("a deletion that misses a broker exits 1 and names it, and a repeat finishes the job", async () => {
  const { env, dirs, brokers, addBroker } = await cluster();
  const hangUp = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(closedAfterTest(hangUp), "listening");
  await brokers.b.close();
  const unreachable = await addBroker("b", { advertise: `127.0.0.1:${hangUp.address().port}` });

  expect(await jettison("topic delete --idle-for 1ms --force", { env })).toMatchObject({ status: 1, stdout: "" });
  expect(await ordersLeft(dirs)).toEqual([5, 5]);
  const partial = await jettison("topic delete orders --force", { env });
  expect(partial).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/broker b .* FAILED[^]*Not deleted everywhere/),
  });
  expect(await ordersLeft(dirs)).toEqual([undefined, 5]);

  await unreachable.close();
  await addBroker("b");
  expect(await json("topic delete orders --force", { env })).toMatchObject([{ complete: true, messages: 5 }]);
});

test("--wait shows the progress of an erasure, and says what is left when it is interrupted", async () => {
  const { env, dirs } = await cluster({ eraseBytesPerSecond: 1024 });
  const input = Array(8).fill("x".repeat(900_000)).join("\n");
  await json("send orders --broker a", { env, input });
  const { child, ended, waitFor } = start("topic delete orders --erase --wait --force", { env });
  await waitFor("stderr", "Erasing [");
  child.kill("SIGINT");
  expect(await ended).toMatchObject({ status: 130, stderr: expect.stringContaining("not finished") });
  expect(await json("topic info orders", { dir: dirs.a })).toMatchObject({ exists: false, erasing: true });
});
