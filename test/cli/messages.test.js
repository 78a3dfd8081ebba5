import fs from "fs-extra";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { expect, test } from "vitest";
import { makeHost } from "../../src/format/host.js";
import { EmbeddedStore } from "../../src/store/index.js";
import { bodies, inStore, jettison, json, linesOf, messageCounts, scratch, start, storeWith } from "./support.js";

test("lines of standard input come back in their order, across queues", async () => {
  const dir = await storeWith({ events: 0 });
  await inStore(dir, (store) => store.append({ topic: "events", body: "first", queueId: 1 }));
  const sent = bodies("é", 20_000);
  const input = `\ufeff${sent.join("\r\n")}\r\n\r\nlast`;
  expect(await json("send events", { dir, input })).toEqual({ topic: "events", sent: 20_001, emptyLines: 1 });
  expect(linesOf(await jettison("consume events", { dir }))).toEqual(["first", ...sent, "last"]);
});

test("input that cannot be sent is refused, and the message says how far the command came", async () => {
  const dir = await storeWith({ events: 0 });
  const utf16 = await jettison("send events", { dir, input: Buffer.from("\ufeffa\nb\n", "utf16le") });
  expect(utf16).toMatchObject({ status: 1, stderr: expect.stringContaining("not UTF-8") });
  const long = await jettison("send events", { dir, input: `a\nb\n${"x".repeat(5 << 20)}\nc\n` });
  expect(long).toMatchObject({ status: 1, stderr: expect.stringMatching(/Lines 1 to 2 are sent.*MESSAGE_TOO_LARGE/) });
  expect(await jettison("send missing", { dir })).toMatchObject({ status: 1 });
  expect(await messageCounts(dir)).toEqual({ events: 2 });
});

test("a message keeps its tag, keys and properties, and is found by them", async () => {
  const dir = await storeWith({ orders: 6 });
  await json("send orders paid --tag card --key o-17 --key u-1 --property __proto__=a=b --queue 1", { dir });
  const found = await json("consume orders --key u-1", { dir });
  expect(found).toMatchObject({ body: "paid", bodyEncoding: "utf8", tag: "card", keys: ["o-17", "u-1"], queueId: 1 });
  expect(Object.entries(found.properties)).toContainEqual(["__proto__", "a=b"]);
  expect(linesOf(await jettison("consume orders --tag card", { dir }))).toEqual(["paid"]);
  expect(linesOf(await jettison("consume orders --queue 1 --offset 3", { dir }))).toEqual(["paid"]);
});

test("a filter selects what is printed, with a group and without", async () => {
  const dir = await storeWith({ orders: 6, empty: 0 });
  await inStore(dir, (store) => store.append({ topic: "orders", body: "large", properties: { total: "101" } }));
  for (const words of ["consume orders", "consume orders --group g"]) {
    expect(linesOf(await jettison(`${words} --filter total>100`, { dir }))).toEqual(["large"]);
  }
  const refused = await jettison("consume empty --filter total!=1", { dir });
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringMatching(/column 6.*Write <>/) });
});

test("a body is exact in a pipe and in JSON, and harmless on a terminal", async () => {
  const dir = await storeWith({ files: 0 });
  const body = Buffer.from("\x1b]0;title\x07\r\n\xff\x00", "latin1");
  const file = join(scratch(), "body.bin");
  fs.writeFileSync(file, body);
  await json(`send files --file ${file}`, { dir });
  expect((await jettison("consume files --raw", { dir })).bytes).toEqual(body);
  expect(await json("consume files", { dir })).toMatchObject({ body: body.toString("base64"), bodyEncoding: "base64" });
  const shown = await jettison("consume files", { dir, terminal: true });
  expect(shown.stdout).toBe("\\u001b]0;title\\u0007\\u000d\n\ufffd\\u0000\n");
});

test("a body that a producer compressed is shown decompressed, and a bad one hides no other", async () => {
  const dir = await storeWith({ big: 0 });
  const compressed = { topic: "big", queueId: 0, properties: "", flag: 0, sysFlag: 1, reconsumeTimes: 0 };
  const born = { bornTimestamp: 1, bornHost: makeHost("127.0.0.1", 1) };
  const messages = [Buffer.from("junk"), deflateSync("plain")].map((body) => ({ ...compressed, ...born, body }));
  await inStore(dir, (store) => EmbeddedStore.roomsOf(store).appender.appendEncoded(messages));
  expect(await jettison("consume big", { dir })).toMatchObject({ status: 1, stdout: "junk\nplain\n" });
});

test("a group gets each message once over several runs, and commits none that nobody read", async () => {
  const dir = await storeWith({ orders: 7 });
  const unread = start("consume orders --group billing", { dir });
  unread.child.stdout.destroy();
  expect(await unread.ended).toMatchObject({ status: 0, stderr: "" });
  const first = linesOf(await jettison("consume orders --group billing --max 3", { dir }));
  const rest = linesOf(await jettison("consume orders --group billing", { dir }));
  expect(first).toHaveLength(3);
  expect([...first, ...rest].sort()).toEqual(bodies("orders", 7));
  expect((await jettison("consume orders --group billing", { dir })).stdout).toBe("");
});

test("--follow shows what another process sends, and an interrupted send closes the store cleanly", async () => {
  const dir = await storeWith({ orders: 1 });
  const follower = start("consume orders --follow", { dir });
  await follower.waitFor("stdout", "orders-0\n");
  const sender = start("send orders", { dir });
  sender.child.stdin.write("live\n");
  await follower.waitFor("stdout", "live\n");
  sender.child.kill("SIGINT");
  expect(await sender.ended).toMatchObject({ status: 130, stderr: expect.stringContaining("Lines 1 to 1 are sent") });
  follower.child.kill("SIGTERM");
  expect(await follower.ended).toMatchObject({ status: 0, stdout: "orders-0\nlive\n" });
  expect(await inStore(dir, (store) => store.recovery.lastStop)).toBe("clean");
});

test("a message is found by its key in any topic, shown by its id, and not once it is deleted", async () => {
  const dir = await storeWith({ orders: 1, mail: 0 });
  const [paid, letter] = await inStore(dir, (store) =>
    store.appendBatch([
      { topic: "orders", body: "paid", keys: "o-17", properties: { note: "a\nb\u001b" } },
      { topic: "mail", body: Buffer.from([0xff, 10]), keys: "o-17" },
    ]),
  );
  const ids = async (words) => linesOf(await jettison(words, { dir })).map((line) => JSON.parse(line).msgId);
  expect(await ids("message find --key o-17 --json")).toEqual([paid.msgId, letter.msgId]);
  expect(await ids("message find --key o-17 --topic orders --json")).toEqual([paid.msgId]);
  const { stdout } = await jettison(`message get ${paid.msgId.toLowerCase()}`, { dir });
  expect(stdout).toMatch(/Topic +orders\n[^]*note="a\\nb\\u001b"\n\npaid\n$/);
  expect((await jettison(`message get ${letter.msgId} --raw`, { dir })).bytes).toEqual(Buffer.from([0xff, 10]));
  await inStore(dir, (store) => store.deleteTopic("mail"));
  expect(await jettison(`message get ${letter.msgId}`, { dir })).toMatchObject({ status: 1, stdout: "" });
});

test("group reset previews what is read again and passed over, and then moves the group", async () => {
  const dir = await storeWith({ orders: 6 });
  const at = { topic: "orders", group: "g", queueId: 0 };
  await inStore(dir, (store) => store.commitOffset({ ...at, offset: 1 }));
  const { stdout } = await jettison("group reset g --topic orders --to LAST --dry-run", { dir });
  expect(stdout).toMatch(/0 +1 +3\n[^]*0 messages again, and passes over up to 2/);
  expect(await inStore(dir, (store) => store.committedOffset(at))).toBe(1);
  const { offsets } = await json("group reset g --topic orders --ago 1h --force", { dir });
  expect(offsets.map(({ offset }) => offset)).toEqual([0, 0]);
  expect(await inStore(dir, (store) => store.committedOffset(at))).toBe(0);
  expect(await jettison("group reset g --topic orders --force", { dir })).toMatchObject({ status: 2 });
});
