import { describe, expect, test } from "vitest";
import { SimulatedClock } from "../../src/testing/index.js";
import { bodiesOf, drain, follow, numbered, send } from "../client/support.js";
import { eventually, remotingClient, withCode } from "../remoting/support.js";
import { onStoreAndClient, SIDES, startSides } from "./support.js";

const T = { topic: "t", group: "g" };
const AT = { ...T, queueId: 0 };

const PAIRS = [...SIDES.flatMap((looping) => SIDES.map((acting) => [looping, acting])), ["client", "other client"]];

const next = async (loop) => (await loop.next()).value?.body.toString();

onStoreAndClient((start) => {
  test("commits a message when the next is asked for", async () => {
    const mq = await start();
    await send(mq, "t", numbered(3));
    for await (const { body } of mq.consume(T)) if (body.toString() === "1") break;
    expect(await mq.committedOffset(AT)).toBe(1);
    expect(bodiesOf(await drain(mq, T))).toEqual(["1", "2"]);
    expect(await drain(mq, { ...T, group: "late", from: "last" })).toEqual([]);
  });

  test("does not let one queue's backlog hold up the oldest message of another", async () => {
    const mq = await start(4);
    await mq.appendBatch(numbered(1000).map((body, index) => ({ topic: "t", body, queueId: index % 4 })));
    const bodies = [];
    for await (const { body } of mq.consume({ ...T, follow: false })) {
      bodies.push(body.toString());
      await mq.committedOffset(AT);
    }
    expect(bodies).toHaveLength(1000);
    expect(bodies.indexOf("3")).toBeLessThan(100);
  });

  test("shows the lag of a group that is stuck on its first message", async () => {
    const mq = await start(2);
    await send(mq, "t", ["stuck"]);
    const loop = mq.consume(T);
    await loop.next();
    await send(mq, "t", numbered(4));
    await eventually(async () => expect(await mq.listGroups()).toMatchObject([{ name: "g", unread: 5 }]));
    expect((await mq.topicInfo("t")).lag).toEqual([{ group: "g", unread: 5 }]);
    await loop.return();
  });

  test("yields each message once to a loop that commits by hand", async () => {
    const mq = await start();
    await send(mq, "t", numbered(20));
    const bodies = [];
    for await (const message of mq.consume({ ...T, follow: false })) {
      bodies.push(message.body.toString());
      await mq.commitOffset({ ...AT, offset: message.queueOffset + 1 });
    }
    expect(bodies).toEqual(numbered(20));
  });
});

test("RocketMQ's own request does not delete a group that an embedded loop is in", async () => {
  const { store, broker } = await startSides();
  await send(store, "t", ["x"]);
  await store.consume(T).next();
  const deletion = remotingClient().call(broker.address, { code: 207, fields: { groupName: "g", cleanOffset: true } });
  await expect(deletion).rejects.toEqual(withCode("GROUP_BUSY"));
});

describe.each(PAIRS)("a loop of the %s, when the %s", (looping, acting) => {
  async function start(bodies, brokerOptions) {
    const sides = await startSides(brokerOptions);
    await send(sides.client, "t", bodies);
    // A broker's notice to a client comes before the reply to that client's next request.
    const heard = () => sides[looping].committedOffset(AT);
    return { ...sides, mq: sides[looping], actor: sides[acting], heard };
  }

  test("sets an earlier offset while it waits, goes back there", async () => {
    const { mq, actor } = await start(numbered(5));
    const loop = follow(mq, T);
    await eventually(async () => expect(await mq.committedOffset(AT)).toBe(5));
    await actor.commitOffset({ ...AT, offset: 3 });
    await eventually(() => expect(bodiesOf(loop.messages)).toEqual([...numbered(5), "3", "4"]));
    await loop.stop();
    expect(await mq.committedOffset(AT)).toBe(5);
  });

  test.each([0, 2, 7])("sets the offset to %i while it has message 2 in hand, goes on there", async (offset) => {
    const { mq, actor, heard } = await start(numbered(9));
    const loop = mq.consume({ ...T, follow: false });
    for (const body of numbered(3)) expect(await next(loop)).toBe(body);
    await actor.commitOffset({ ...AT, offset });
    await heard();
    expect(await next(loop)).toBe(String(offset));
    await loop.return();
    expect(await mq.committedOffset(AT)).toBe(offset);
  });

  test.each([{}, { queueId: 0 }])("purges the topic, yields none of its messages (%j)", async (options) => {
    const { mq, actor, heard } = await start(numbered(400));
    const loop = mq.consume({ ...T, ...options });
    await loop.next();
    await (
      await actor.purgeTopic("t", { erase: true })
    ).reclaimed;
    await send(actor, "t", ["new"]);
    await heard();
    expect(await next(loop)).toBe("new");
    await loop.return();
  });

  test("erases a key, yields the other messages and none of those", async () => {
    const { mq, actor, heard } = await start([]);
    await actor.appendBatch(numbered(9).map((body) => ({ topic: "t", body, keys: `person-${body % 3}` })));
    const loop = mq.consume({ ...T, follow: false });
    expect(await next(loop)).toBe("0");
    await actor.eraseByKey({ topic: "t", key: "person-2" });
    await heard();
    const rest = [];
    for await (const message of loop) rest.push(message);
    expect([bodiesOf(rest), await mq.committedOffset(AT)]).toEqual([["1", "3", "4", "6", "7"], 9]);
  });

  test("has its messages expire, yields none of them", async () => {
    const clock = new SimulatedClock();
    const { mq, actor, store, heard } = await start(numbered(9), { clock });
    const loop = mq.consume({ ...T, follow: false });
    await loop.next();
    await actor.updateTopic("t", { retentionMs: 1000 });
    await eventually(() => clock.advance(1000).then(() => expect(store.topicInfo("t").messages).toBe(0)));
    await heard();
    expect(await next(loop)).toBeUndefined();
  });

  test("deletes the topic, ends without another message", async () => {
    const { mq, actor } = await start(numbered(400));
    const loop = mq.consume(T);
    await loop.next();
    await actor.deleteTopic("t");
    await mq.listGroups();
    await expect(loop.next()).rejects.toEqual(withCode("TOPIC_NOT_FOUND"));
  });

  test("deletes a topic whose dead letters it reads, yields only the others, once each", async () => {
    const { mq, actor, broker, store } = await start(numbered(3));
    await actor.createTopic("u", { queues: 1 });
    await send(actor, "u", ["u0", "u1"]);
    const [t, u] = ["t", "u"].map((topic) => store.read({ topic, queueId: 0 }).messages);
    for (const { physicalOffset } of [u[0], ...t, u[1]]) {
      const fields = { offset: physicalOffset, group: "failing", delayLevel: -1 };
      await remotingClient().call(broker.address, { code: 36, fields });
    }
    await eventually(() => mq.read({ topic: "%DLQ%failing", queueId: 0 }));
    const loop = mq.consume({ topic: "%DLQ%failing", group: "g", follow: false });
    expect(await next(loop)).toBe("u0");
    await actor.deleteTopic("t");
    await mq.listGroups();
    expect([await next(loop), await next(loop)]).toEqual(["u1", undefined]);
  });

  test.each([T, AT])("deletes its group, is in the way until it ends (%j)", async (options) => {
    const { mq, actor } = await start(numbered(2));
    const loop = mq.consume(options);
    await loop.next();
    await expect(actor.deleteGroup("g")).rejects.toEqual(withCode("GROUP_BUSY"));
    await loop.return();
    expect(await actor.deleteGroup("g")).toMatchObject({ existed: true });
    expect(await mq.listGroups()).toEqual([]);
  });
});
