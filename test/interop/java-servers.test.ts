import fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import { beforeAll, expect } from "vitest";
import { connect } from "../../src/index.js";
import { encodeBody, RemotingClient } from "../../src/remoting/index.js";
import { bodiesOf, follow } from "../client/support.js";
import { ADMIN, javaAccessControl, WRONG_SECRET } from "./support/accounts.js";
import { javaClients } from "./support/clients.js";
import { startJavaBroker, startJavaNameServer } from "./support/java.js";
import { asStored, bodies, sampleMessages } from "./support/samples.js";
import { hasQueueFiles, registered, runCommand } from "./support/servers.js";
import { eventually, suiteForEachLine, test } from "./support/suite.js";

const withText = (messages) => messages.map((message) => ({ ...message, body: String(message.body) }));

/** The local and remote addresses of the process's TCP sockets, as the kernel writes them. */
function socketAddresses(pid) {
  const links = fs
    .readdirSync(`/proc/${pid}/fd`)
    .map((fd) => fs.statSync(`/proc/${pid}/fd/${fd}`, { throwIfNoEntry: false }));
  const inodes = new Set(links.filter((stat) => stat?.isSocket()).map((stat) => String(stat.ino)));
  const tables = ["tcp", "tcp6"].map((name) => `/proc/${pid}/net/${name}`).filter((file) => fs.existsSync(file));
  const rows = tables.flatMap((file) =>
    fs
      .readFileSync(file, "utf8")
      .split("\n")
      .map((row) => row.trim().split(/\s+/)),
  );
  return rows.filter((row) => inodes.has(row[9])).flatMap((row) => (row[3] === "0A" ? [row[1]] : [row[1], row[2]]));
}

// The broker checks signatures, so these tests also show that it accepts ours.
suiteForEachLine("servers", (line, sharedScope) => {
  const clients = javaClients(sharedScope, line);
  let namesrv, broker, client;

  beforeAll(async () => {
    namesrv = await startJavaNameServer(sharedScope, line);
    broker = await registered(
      namesrv,
      await startJavaBroker(sharedScope, line, { namesrv, ...javaAccessControl(line) }),
    );
    client = sharedScope.own(await connect({ namesrv: namesrv.address, credentials: ADMIN, timeoutMs: 30_000 }));
  });

  test("the Java servers of these tests use loopback alone", () => {
    for (const { pid } of [namesrv, broker]) {
      expect(new Set(socketAddresses(pid).map((address) => address.split(":")[0]))).toEqual(new Set(["0100007F"]));
    }
  });

  test("our client writes to a Java broker, and finds it all by queue, tag, key, id and time", async () => {
    const topic = "lookups";
    expect(await client.createTopic(topic, { queues: 2 })).toMatchObject({ created: true, brokers: ["java"] });
    const written = sampleMessages(topic, 20);
    const first = await client.append(written[0]);
    await client.appendBatch(written.slice(1));

    const read = async (queueId, tag) => withText((await client.read({ topic, queueId, tag })).messages);
    // A Java broker acknowledges a message before it can be read.
    await eventually(async () => expect([...(await read(0)), ...(await read(1))]).toMatchObject(asStored(written)));
    const refunds = written.filter(({ queueId, tag }) => queueId === 1 && tag === "refund");
    expect(bodies(await read(1, "refund"))).toEqual(bodies(refunds));
    expect(withText(await client.queryByKey({ topic, key: "lookups-7" }))).toMatchObject([written[7]]);
    expect(String((await client.queryById(first.msgId)).body)).toBe(written[0].body);
    expect(await client.offsetByTime({ topic, queueId: 0, timeMs: 1000 })).toBe(0);
    expect(await client.offsetByTime({ topic, queueId: 0, timeMs: Date.now() + 60_000 })).toBe(10);
    expect(await client.topicInfo(topic)).toMatchObject({ queues: 2, messages: 20 });
    expect(await client.listBrokers()).toMatchObject([
      { kind: "rocketmq", version: `V${line.servers.replaceAll(".", "_")}` },
    ]);
  });

  test("our client pages through a Java broker's lookups, or says that it cannot", async () => {
    const topic = "pages";
    await client.createTopic(topic, { queues: 1 });
    const send = (key, texts) => Promise.all(texts.map((body) => client.append({ topic, body, keys: key })));
    const find = async (key, max) => bodiesOf(await client.queryByKey({ topic, key, max }));
    const texts = Array.from({ length: 200 }, (_, index) => String(index));
    await client.appendBatch(texts.map((body) => ({ topic, body, keys: "burst" })));
    await send("spread", texts.slice(0, 50));
    await setTimeout(2100);
    await send("spread", texts.slice(50, 100));
    await eventually(async () => expect((await find("spread", 5000)).sort()).toEqual(texts.slice(0, 100).sort()));
    await expect(find("burst", 5000)).rejects.toMatchObject({ code: "UNSUPPORTED" });
    expect(await find("burst", 64)).toEqual(texts.slice(-64));
  });

  test("our consumer reads what Java's producer compressed, and Java's consumer goes on where ours stopped", async ({
    scope,
  }) => {
    const [topic, group] = ["handover", "billing"];
    await client.createTopic(topic, { queues: 1 });
    const producer = await clients.producer(scope, namesrv, ADMIN);
    const sent = ["small", "large ".repeat(10_000)];
    const consumed = [];
    const enough = new AbortController();
    const loop = (async () => {
      for await (const { body } of client.consume({ topic, group, signal: enough.signal })) {
        if (consumed.push(String(body)) === sent.length) enough.abort();
      }
    })();
    for (const body of sent) await producer.send({ topic, body });
    await loop;
    expect(consumed).toEqual(sent);
    await eventually(async () => expect(await client.committedOffset({ topic, group, queueId: 0 })).toBe(2));

    await client.append({ topic, body: "delayed", delayLevel: 1 });
    const { name, received } = await clients.consumer(scope, namesrv, { ...ADMIN, group, topic });
    await eventually(() => expect(bodies(received)).toEqual(["delayed"]));
    expect((await client.groupInfo(group)).consumers).toMatchObject([{ clientId: `127.0.0.1@${name}` }]);
  });

  test("our consumer waits while its group is paused, and follows its own client's commit", async () => {
    const [topic, group] = ["paused", "pausing"];
    await client.createTopic(topic, { queues: 1 });
    await client.appendBatch(["a", "b"].map((body) => ({ topic, body })));
    const admin = sharedScope.own(new RemotingClient({ credentials: ADMIN, timeoutMs: 30_000 }));
    const setOpen = (consumeEnable) =>
      admin.call(broker.address, { code: 200, body: encodeBody({ groupName: group, consumeEnable }) });
    await setOpen(false);
    await expect(client.consume({ topic, group, follow: false }).next()).rejects.toThrow(/no permission/);
    const loop = follow(client, { topic, group });
    await setTimeout(1000);
    await setOpen(true);
    await eventually(async () => expect(await client.committedOffset({ topic, group, queueId: 0 })).toBe(2));
    await client.commitOffset({ topic, group, queueId: 0, offset: 1 });
    await eventually(() => expect(bodiesOf(loop.messages)).toEqual(["a", "b", "b"]));
    const reset = (timeMs) => client.resetGroup({ topic, group, timeMs });
    await expect(reset(0)).rejects.toMatchObject({ code: "UNSUPPORTED" });
    expect(await loop.stop()).toBeUndefined();
    for (const [timeMs, offset] of [
      [0, 0],
      [Infinity, 2],
    ]) {
      await eventually(async () => expect((await reset(timeMs)).offsets).toMatchObject([{ offset }]));
      expect(await client.committedOffset({ topic, group, queueId: 0 })).toBe(offset);
    }
  });

  test("our client refuses what a Java broker cannot do, and a Java broker refuses a wrong secret", async ({
    scope,
  }) => {
    const topic = "refusals";
    await client.createTopic(topic, { queues: 1 });
    await client.append({ topic, body: "kept" });
    await expect(client.deleteTopic(topic, { erase: true })).rejects.toMatchObject({ code: "UNSUPPORTED" });
    await expect(client.purgeTopic(topic)).rejects.toMatchObject({ code: "UNSUPPORTED" });
    await expect(client.append({ topic: "absent", body: "x" })).rejects.toMatchObject({ code: "TOPIC_NOT_FOUND" });

    const credentials = { ...WRONG_SECRET, accessKey: ADMIN.accessKey };
    const stranger = scope.own(await connect({ namesrv: namesrv.address, credentials }));
    await expect(stranger.append({ topic, body: "refused" })).rejects.toMatchObject({ code: "ACCESS_DENIED" });
    await eventually(async () => expect(await client.topicInfo(topic)).toMatchObject({ messages: 1 }));
  });

  test("the jettison command manages a topic and a group on a Java cluster", async () => {
    const env = {
      NAMESRV_ADDR: namesrv.address,
      JETTISON_ACCESS_KEY: ADMIN.accessKey,
      JETTISON_SECRET_KEY: ADMIN.secretKey,
    };
    async function jettison(command) {
      const { stdout, ...rest } = await runCommand(command, env);
      expect(rest, command).toMatchObject({ exitCode: 0 });
      return stdout;
    }
    const json = async (command) => JSON.parse(await jettison(`${command} --json`));

    expect(await jettison("cluster list")).toContain(broker.address);
    await jettison("topic create audit --queues 1");
    for (const body of ["one", "two", "three"]) await jettison(`send audit ${body} --key ${body}`);
    await eventually(async () => expect(await jettison("consume audit")).toBe("one\ntwo\nthree\n"));
    expect(await jettison("consume audit --key two")).toBe("two\n");
    expect(await jettison("consume audit --group readers --max 1")).toBe("one\n");
    expect(await json("topic list")).toContainEqual(expect.objectContaining({ name: "audit", messages: 3 }));
    expect(await json("topic info audit")).toMatchObject({ lag: [{ group: "readers", unread: 2 }] });
    expect(await json("group list")).toContainEqual(expect.objectContaining({ name: "readers", unread: 2 }));
    expect(await json("group info readers")).toMatchObject({ unread: 2 });
    await jettison("group delete readers --force");
    // The group's name may return: a Java broker creates it again when it gets round to a pull that it was holding.
    expect(await json("topic info audit")).toMatchObject({ lag: [] });

    await jettison("topic delete audit --dry-run");
    expect(hasQueueFiles(broker.dir, "audit")).toBe(true);
    await jettison("topic delete audit --force");
    expect(hasQueueFiles(broker.dir, "audit")).toBe(false);
    expect((await jettison("topic list --names")).split("\n")).not.toContain("audit");
    expect(await runCommand("topic delete audit --force", env)).toMatchObject({ exitCode: 1 });
    await jettison("topic delete audit --force --if-exists");
  });
});
