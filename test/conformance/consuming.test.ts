import { expect, test } from "vitest";
import { bodiesOf, drain, numbered, send } from "../client/support.js";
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
