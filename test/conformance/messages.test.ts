import { expect, test } from "vitest";
import { bodiesOf, numbered, send } from "../client/support.js";
import { onStoreAndClient } from "./support.js";

const QUEUE = { topic: "t", queueId: 0 };

onStoreAndClient((start) => {
  test("gives a message back by offset, key, id and time", async () => {
    const mq = await start();
    const sent = await mq.append({ topic: "t", body: "paid", tag: "eu", keys: ["o-17"], properties: { a: "b" } });
    const [message] = (await mq.read(QUEUE)).messages;
    expect(message).toMatchObject({ ...sent, body: Buffer.from("paid"), tag: "eu", properties: { a: "b" } });
    expect(await mq.queryByKey({ topic: "t", key: "o-17" })).toEqual([message]);
    expect(await mq.queryByKey({ topic: "t", key: "" })).toEqual([]);
    expect(await mq.queryById(sent.msgId)).toEqual(message);
    const at = message.storeTimestamp;
    for (const [timeMs, offset] of [
      [-Infinity, 0],
      [at - 0.5, 0],
      [at, 0],
      [at + 0.5, 1],
      [Infinity, 1],
    ]) {
      expect([timeMs, await mq.offsetByTime({ ...QUEUE, timeMs })]).toEqual([timeMs, offset]);
      expect(await mq.queryByKey({ topic: "t", key: "o-17", fromMs: timeMs })).toHaveLength(1 - offset);
    }
    expect(await mq.queryByKey({ topic: "t", key: "o-17", toMs: at - 0.5 })).toEqual([]);
  });

  test("bounds and filters a read", async () => {
    const mq = await start();
    await mq.appendBatch(
      numbered(40).map((body, index) => ({ topic: "t", body, tag: ["a", "b", undefined][index % 3] })),
    );
    const read = async (options) => bodiesOf((await mq.read({ ...QUEUE, ...options })).messages);
    expect(await read()).toEqual(numbered(32));
    expect(await read({ max: Infinity, maxBytes: Infinity })).toEqual(numbered(40));
    expect(await read({ maxBytes: 1 })).toEqual(["0"]);
    expect(await read({ offset: 35, tag: ["a", "b"] })).toEqual(["36", "37", "39"]);
    expect(await read({ offset: 35, tag: "" })).toEqual(["35", "38"]);
    expect(await mq.read({ ...QUEUE, offset: 99 })).toMatchObject({ messages: [], nextOffset: 40, maxOffset: 40 });
  });

  test("takes its own results as they are, and an unknown option that has no value", async () => {
    const mq = await start();
    const sent = await mq.append({ topic: "t", body: "x", tag: "eu", keys: "k", delay: undefined });
    const [message] = (await mq.read({ ...sent, topic: "t", limit: undefined })).messages;
    await mq.append(message);
    await mq.commitOffset({ ...message, group: "g", offset: 1 });
    const [queue] = (await mq.topicInfo("t")).queueDetails;
    const [progress] = (await mq.listGroups())[0].offsets;
    expect(await mq.committedOffset({ ...queue, topic: "t", group: "g" })).toBe(1);
    expect((await mq.read(progress)).messages).toMatchObject([{ queueOffset: 1, tag: "eu", keys: ["k"] }]);
  });

  test("finds as many messages with one key as are asked for, the newest ones, oldest first", async () => {
    const mq = await start();
    await mq.appendBatch(numbered(3000).map((body) => ({ topic: "t", body, keys: "k" })));
    expect(bodiesOf(await mq.queryByKey({ topic: "t", key: "k", max: 5000 }))).toEqual(numbered(3000));
    expect(bodiesOf(await mq.queryByKey({ topic: "t", key: "k", max: 1500 }))).toEqual(numbered(3000).slice(1500));
  });

  test("finds messages with one key that together fit in no frame", async () => {
    const mq = await start();
    for (const tag of numbered(6)) await mq.append({ topic: "t", body: Buffer.alloc(4_000_000), tag, keys: "k" });
    expect((await mq.queryByKey({ topic: "t", key: "k" })).map(({ tag }) => tag)).toEqual(numbered(6));
  });

  test("counts what a purge and a deletion remove, and records who asked", async () => {
    const mq = await start(2);
    await send(mq, "t", numbered(3));
    expect(await mq.purgeTopic("t", { caller: "ada" })).toMatchObject({ topic: "t", messages: 3 });
    await send(mq, "t", numbered(2));
    const result = await mq.deleteTopic("t", { erase: true, caller: "grace" });
    expect(result).toMatchObject({ existed: true, queues: 2, messages: 2, swept: [] });
    await result.reclaimed;
    expect(await mq.topicInfo("t")).toBeUndefined();
    expect(await mq.deleteTopic("t")).toMatchObject({ existed: false });
    expect(await mq.history({ topic: "t" })).toMatchObject([
      { action: "purge", caller: expect.stringMatching(/\bada$/) },
      { action: "delete", caller: expect.stringMatching(/\bgrace$/), state: "erased" },
    ]);
  });

  test("creates a topic once, changes it, and honours its protection", async () => {
    const mq = await start();
    expect(await mq.createTopic("t")).toMatchObject({ created: false, queues: 1 });
    expect(await mq.createTopic("u")).toMatchObject({ created: true, queues: 4 });
    const settings = { queues: 2, protected: true, retentionMs: 60_000 };
    expect(await mq.updateTopic("t", settings)).toMatchObject(settings);
    await expect(mq.updateTopic("t", { queues: 1 })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(mq.deleteTopics(["u", "t"])).rejects.toMatchObject({ code: "TOPIC_PROTECTED" });
    expect(await mq.topicInfo("u")).toBeDefined();
    expect((await mq.updateTopic("t", { retentionMs: null })).retentionMs).toBeUndefined();
  });
});
