import { expect, test } from "vitest";
import { onStoreAndClient, refusal } from "./support.js";

const countsOf = ({ stores: [{ left }] }) => Object.fromEntries(left.map(({ kind, count }) => [kind, count]));

onStoreAndClient((start) => {
  async function withMessages() {
    const mq = await start();
    await mq.createTopic("kept");
    await mq.append({ topic: "kept", body: "stays", keys: "ada", tag: "x" });
    for (const key of ["ada", "bob", "ada"]) await mq.append({ topic: "t", body: key, keys: key, tag: "x" });
    await mq.append({ topic: "t", body: "later", keys: "ada", delayLevel: 18 });
    return mq;
  }

  test("an audit finds what a deletion leaves, and nothing once that is erased", async () => {
    const mq = await withMessages();
    expect(await mq.audit({ topic: "t" })).toMatchObject({ clean: true, stores: [{ topicState: "in-use" }] });
    await (
      await mq.deleteTopic("t")
    ).reclaimed;
    const before = await mq.audit({ topic: "t" });
    expect(before).toMatchObject({ clean: false, stores: [{ clean: false, topicState: "deleted", doubts: [] }] });
    expect(countsOf(before)).toEqual({ messages: 3, copies: 1, "key-hashes": expect.any(Number) });
    expect(before.stores[0].left[0]).toMatchObject({ place: "log", file: "commitlog/00000000000000000000" });
    expect((await mq.audit({ topic: "kept" })).clean).toBe(true);

    await (
      await mq.eraseDeleted("t")
    ).reclaimed;
    const startMs = Date.now();
    const receipt = await mq.audit({ topic: "t", caller: "legal" });
    expect(receipt).toMatchObject({
      topic: "t",
      clean: true,
      caller: "legal",
      notSearched: [],
      stores: [{ left: [] }],
    });
    expect([startMs <= receipt.startMs, receipt.startMs <= receipt.endMs]).toEqual([true, true]);
    expect(receipt.stores[0].searched).toContainEqual({ place: "log", files: 1, bytes: expect.any(Number) });
    expect(JSON.parse(JSON.stringify(receipt))).toEqual(receipt);
  });

  test("an audit of a topic in use counts what was purged, and not what lives", async () => {
    const mq = await withMessages();
    await (
      await mq.eraseByKey({ topic: "t", key: "ada" })
    ).reclaimed;
    expect((await mq.audit({ topic: "t" })).clean).toBe(true);
    await (
      await mq.purgeTopic("t")
    ).reclaimed;
    expect(countsOf(await mq.audit({ topic: "t" }))).toMatchObject({ messages: 1, "tag-hashes": 1 });
    await mq.append({ topic: "t", body: "new", tag: "x" });
    expect(countsOf(await mq.audit({ topic: "t" })).messages).toBe(1);
  });

  test("a topic in its grace time is not clean, and a name that was never used is told apart", async () => {
    const mq = await withMessages();
    await mq.deleteTopic("t", { graceMs: 600_000, erase: true });
    const hidden = await mq.audit({ topic: "t" });
    expect([hidden.clean, hidden.stores[0].topicState]).toEqual([false, "hidden"]);
    expect(countsOf(hidden)).toMatchObject({ messages: 3, copies: 1, "queue-files": 1 });
    expect(await mq.audit({ topic: "__proto__" })).toMatchObject({ clean: true, stores: [{ topicState: "unknown" }] });
  });

  test("an audit refuses what cannot be meant", async () => {
    const mq = await start();
    const refused = (options) => refusal(() => mq.audit(options));
    for (const wrong of [undefined, "t", { topic: "t", key: "ada" }])
      expect(await refused(wrong)).toBe("INVALID_ARGUMENT");
    expect(await refused({ topic: "../t" })).toBe("INVALID_TOPIC_NAME");
    expect(await refused({ topic: "SCHEDULE_TOPIC_XXXX" })).toBe("SYSTEM_TOPIC");
  });
});
