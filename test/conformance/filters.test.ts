import { expect, test } from "vitest";
import { bodiesOf, drain, follow, numbered } from "../client/support.js";
import { onStoreAndClient } from "./support.js";

const QUEUE = { topic: "t", queueId: 0 };
const GROUP = { topic: "t", group: "g" };
const PATIENTLY = { timeout: 30_000, interval: 10 };

/** Each has its number as its body, its key and the property n. The odd ones have a tag. */
const counted = (count) =>
  numbered(count).map((n) => ({ topic: "t", body: n, keys: n, tag: n % 2 ? "odd" : undefined, properties: { n } }));

onStoreAndClient((start) => {
  test("reads what a filter selects, within the read's bounds", async () => {
    const mq = await start();
    await mq.appendBatch(counted(1000));
    const read = async (options) => {
      const { messages, nextOffset } = await mq.read({ ...QUEUE, ...options });
      return [bodiesOf(messages).join(), nextOffset];
    };
    expect(await read({ filter: "n IN ('3', '700') OR n > 998" })).toEqual(["3,700,999", 1000]);
    expect(await read({ filter: "n >= 300", max: 2 })).toEqual(["300,301", 302]);
    expect(await read({ filter: "n IN ('3', '7')", maxBytes: 1 })).toEqual(["3", expect.toBeOneOf([4, 7])]);
    expect(await read({ filter: "TAGS = 'odd' AND n < 6", offset: 2 })).toEqual(["3,5", 1000]);
    expect(await read({ filter: "n < 6 -- small", tag: "odd" })).toEqual(["1,3,5", 1000]);
    expect(await read({ filter: "missing = 1" })).toEqual(["", 1000]);
    const { messages } = await mq.read({ ...QUEUE, filter: "n = 5" });
    expect(messages).toEqual((await mq.read({ ...QUEUE, offset: 5, max: 1 })).messages);
  });

  test("consumes what a filter selects, waits for more, and commits past the rest", async () => {
    const mq = await start(2);
    await mq.appendBatch(counted(20));
    const filter = "n BETWEEN 3 AND 5";
    expect(bodiesOf(await drain(mq, { ...GROUP, filter })).sort()).toEqual(["3", "4", "5"]);
    expect((await mq.topicInfo("t")).lag).toEqual([{ group: "g", unread: 0 }]);

    const loop = follow(mq, { ...GROUP, filter });
    for (const n of ["9", "4", "four", "3"]) await mq.append({ ...QUEUE, body: n, properties: { n } });
    await expect.poll(() => bodiesOf(loop.messages), PATIENTLY).toEqual(["4", "3"]);
    expect(await loop.stop()).toBeUndefined();
  });

  test("searches a long backlog a part at a time, while other work goes on", async () => {
    const mq = await start();
    await mq.appendBatch(counted(12_000).map(({ properties }) => ({ topic: "t", body: "", properties })));
    const filter = "n = 11999";
    const first = await mq.read({ ...QUEUE, filter });
    expect(first.messages).toEqual([]);
    expect(first.nextOffset).toBeLessThan(6000);

    let turns = 0;
    let turn = setImmediate(function count() {
      turns++;
      turn = setImmediate(count);
    });
    const loop = mq.consume({ ...GROUP, filter });
    const { value } = await loop.next().finally(() => clearImmediate(turn));
    await loop.return();
    expect(value.queueOffset).toBe(11_999);
    expect(turns).toBeGreaterThan(3);
  });

  test("selects nothing that was erased or purged, also from a packed log", async () => {
    const mq = await start();
    const selected = async () => bodiesOf((await mq.read({ ...QUEUE, filter: "n < 4" })).messages).join();
    await mq.appendBatch(counted(10));
    await mq.append({ topic: "t", body: Buffer.alloc(1 << 18, "x") });
    await mq.purgeTopic("t");
    expect(await selected()).toBe("");
    await mq.appendBatch(counted(10));
    const { reclaimed } = await mq.eraseByKey({ topic: "t", key: "2" });
    expect(await selected()).toBe("0,1,3");
    await mq.compact();
    await reclaimed;
    expect(await selected()).toBe("0,1,3");
    expect(bodiesOf(await drain(mq, { ...GROUP, filter: "n < 4" }))).toEqual(["0", "1", "3"]);
  });

  test("refuses a filter that does not parse, names the place, and commits nothing", async () => {
    const mq = await start();
    await mq.appendBatch(counted(1));
    for (const [filter, message] of [
      ["n = 1 AND\n  name LIKE 'a%'", /line 2, column 8 \("LIKE 'a%'"\)\. There is no LIKE/],
      ["", /column 1 \(its end\)/],
      [5, /filter is 5/],
    ]) {
      const error = { code: "INVALID_ARGUMENT", message: expect.stringMatching(message) };
      await expect(async () => mq.read({ ...QUEUE, filter })).rejects.toMatchObject(error);
      await expect(drain(mq, { ...GROUP, filter, from: "last" })).rejects.toMatchObject(error);
    }
    expect(await mq.committedOffset({ ...QUEUE, group: "g" })).toBeUndefined();
  });

  test("takes a filter that is at the limits of length and nesting", async () => {
    const mq = await start();
    await mq.appendBatch(counted(3));
    for (const filter of ["n = 1".padEnd(65_536), `${"(".repeat(64)}n = 1${")".repeat(64)}`]) {
      expect(bodiesOf((await mq.read({ ...QUEUE, filter })).messages)).toEqual(["1"]);
    }
  });
});
