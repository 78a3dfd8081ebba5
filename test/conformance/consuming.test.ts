import { expect, test } from "vitest";
import { bodiesOf, drain, numbered, send } from "../client/support.js";
import { eventually } from "../remoting/support.js";
import { onStoreAndClient } from "./support.js";

const T = { topic: "t", group: "g" };
const AT = { ...T, queueId: 0 };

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
