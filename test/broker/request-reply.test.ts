import { expect, test } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";
import { joinProperties, parseProperties } from "../../src/format/properties.js";
import { Answer, Code, PATIENTLY, Peer, runCluster } from "./support.js";

const REPLY_TOPIC = "DefaultCluster_REPLY_TOPIC";
const PROPERTIES = { REPLY_TO_CLIENT: "asker", CORRELATION_ID: "c-1" };

/** A producer with the id "asker". `received` grows with each reply that it is handed. */
async function requester(broker, confirm = () => ({})) {
  const received = [];
  const handlers = { [Code.PUSH_REPLY_MESSAGE_TO_CLIENT]: (request) => (received.push(request), confirm()) };
  const peer = new Peer(broker, { handlers });
  const producerDataSet = [{ groupName: "one" }, { groupName: "two" }];
  const beat = () => peer.must(Code.HEART_BEAT, {}, { clientID: "asker", producerDataSet });
  await beat();
  return { peer, received, beat };
}

function reply(peer, { body = "pong", properties = PROPERTIES, ...fields } = {}) {
  const header = {
    a: "answerers",
    b: REPLY_TOPIC,
    e: 0,
    f: 1,
    g: 17,
    h: 3,
    i: joinProperties(Object.entries(properties)),
  };
  return peer.ask(Code.SEND_REPLY_MESSAGE_V2, { ...header, ...fields }, Buffer.from(body));
}

test("a reply reaches its requester in either form, and nothing of it is stored", async () => {
  const { peer, broker, store, routes } = await runCluster();
  const { received } = await requester(broker);
  expect(await routes.brokersOf(REPLY_TOPIC)).toEqual(["broker-a"]);
  expect(await reply(peer)).toMatchObject({ code: 0, fields: { msgId: "0", queueId: "0", queueOffset: "0" } });
  const properties = joinProperties(Object.entries(PROPERTIES));
  await peer.must(Code.SEND_REPLY_MESSAGE, { topic: REPLY_TOPIC, queueId: 0, properties }, Buffer.from("long"));

  const fields = { topic: REPLY_TOPIC, sysFlag: "1", bornTimestamp: "17", flag: "3", storeHost: broker.address };
  expect(received).toMatchObject([{ body: Buffer.from("pong"), fields }, { body: Buffer.from("long") }]);
  expect(Object.fromEntries(parseProperties(received[0].fields.properties))).toMatchObject(PROPERTIES);
  expect(store.stats().appendedMessages).toBe(0);
  expect(store.topicInfo(REPLY_TOPIC)).toMatchObject({ system: true, messages: 0 });
});

test("a reply goes to the requester's newest connection, for as long as it has a producer", async () => {
  const { peer, broker } = await runCluster();
  const [old, fresh] = [await requester(broker), await requester(broker)];
  await old.beat();
  await reply(peer);
  expect([old.received.length, fresh.received.length]).toEqual([0, 1]);
  await fresh.peer.client.close();
  await expect.poll(() => reply(peer).then(() => old.received.length), PATIENTLY).toBeGreaterThan(0);

  const leave = (producerGroup) => old.peer.must(Code.UNREGISTER_CLIENT, { clientID: "asker", producerGroup });
  await leave("one");
  expect((await reply(peer)).code).toBe(0);
  await leave("two");
  expect(await reply(peer)).toMatchObject({
    code: Answer.SYSTEM_ERROR,
    remark: expect.stringMatching(/"asker" has left/),
  });
});

test("a reply fails if its requester refuses it, hangs up or stays silent", async () => {
  const clock = new SimulatedClock();
  const { peer, broker } = await runCluster({ clock });
  const failure = { code: Answer.SYSTEM_ERROR, remark: expect.stringMatching(/has not confirmed/) };
  await requester(broker, () => ({ code: 1 }));
  expect(await reply(peer)).toMatchObject(failure);

  for (const end of [(silent) => silent.peer.client.close(), () => clock.advance(5000)]) {
    const silent = await requester(broker, () => new Promise(() => {}));
    const replying = reply(peer);
    await expect.poll(() => silent.received.length, PATIENTLY).toBe(1);
    await end(silent);
    expect(await replying).toMatchObject(failure);
  }
});

test("what is no proper reply is refused, and not passed on", async () => {
  const { peer, broker } = await runCluster({ maxMessageBytes: 100 });
  const { received } = await requester(broker);
  for (const [change, code, remark] of [
    [{ properties: {} }, Answer.SYSTEM_ERROR, /REPLY_TO_CLIENT/],
    [{ b: "orders" }, Answer.MESSAGE_ILLEGAL, /not a reply topic/],
    [{ m: true }, Answer.MESSAGE_ILLEGAL, /batch/],
    [{ body: "x".repeat(101) }, Answer.MESSAGE_ILLEGAL, /100 bytes/],
    [{ properties: { ...PROPERTIES, large: "x".repeat(32_767) } }, Answer.MESSAGE_ILLEGAL, /of properties/],
  ]) {
    expect(await reply(peer, change)).toMatchObject({ code, remark: expect.stringMatching(remark) });
  }
  expect(received).toEqual([]);
});
