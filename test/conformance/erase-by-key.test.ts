import { expect, test } from "vitest";
import { bodiesOf } from "../client/support.js";
import { onStoreAndClient, refusal } from "./support.js";

const ADA = { topic: "t", key: "ada" };

onStoreAndClient((start) => {
  test("erases one key's messages, and counts without them", async () => {
    const mq = await start();
    const keys = [["ada"], ["bob"], ["x", "ada"], ["adam"], [], ["ada"]];
    const sent = await mq.appendBatch(keys.map((each, index) => ({ topic: "t", body: `${index}`, keys: each })));
    await mq.append({ topic: "t", body: "later", keys: "ada", delayLevel: 18 });
    await mq.commitOffset({ topic: "t", queueId: 0, group: "g", offset: 2 });
    const before = await mq.topicInfo("t");

    const result = await mq.eraseByKey({ ...ADA, caller: "legal" });
    expect(result).toMatchObject({ topic: "t", messages: 3, copies: 1 });
    expect(bodiesOf((await mq.read({ topic: "t", queueId: 0 })).messages)).toEqual(["1", "3", "4"]);
    expect([await mq.queryByKey(ADA), await mq.queryById(sent[2].msgId)]).toEqual([[], undefined]);
    const bytes = before.bytes - result.bytes;
    expect(await mq.topicInfo("t")).toMatchObject({ messages: 3, bytes, lag: [{ group: "g", unread: 2 }] });
    expect((await mq.topicInfo("t")).queueDetails).toMatchObject([{ minOffset: 0, maxOffset: 6, bytes }]);
    expect((await mq.listGroups()).find(({ name }) => name === "g").unread).toBe(2);

    expect([await result.reclaimed].flat()[0].erasure.erasedBytes).toBeGreaterThan(result.bytes);
    const caller = expect.stringContaining("legal");
    expect(await mq.history()).toMatchObject([{ action: "erase-key", messages: 3, state: "erased", caller }]);
    expect((await mq.append({ topic: "t", body: "new", keys: "ada" })).queueOffset).toBe(6);
    expect(bodiesOf(await mq.queryByKey(ADA))).toEqual(["new"]);
  });

  test("refuses to erase what cannot be meant, and changes nothing", async () => {
    const mq = await start();
    await mq.append({ topic: "t", body: "kept", keys: ["ada", "bob"] });
    const refused = (options) => refusal(() => mq.eraseByKey(options));
    for (const wrong of [{ key: "" }, { key: "ada bob" }, { key: 7 }, { key: undefined }, { dryRun: true }]) {
      expect(await refused({ ...ADA, ...wrong })).toBe("INVALID_ARGUMENT");
    }
    expect(await refused(undefined)).toBe("INVALID_ARGUMENT");
    expect(await refused({ ...ADA, topic: "other" })).toBe("TOPIC_NOT_FOUND");
    expect(await refused({ ...ADA, topic: "../t" })).toBe("INVALID_TOPIC_NAME");
    expect(await refused({ ...ADA, topic: "SCHEDULE_TOPIC_XXXX" })).toBe("SYSTEM_TOPIC");
    await mq.updateTopic("t", { protected: true });
    expect(await refused(ADA)).toBe("TOPIC_PROTECTED");
    expect([bodiesOf(await mq.queryByKey(ADA)), await mq.history()]).toEqual([["kept"], []]);
  });
});
