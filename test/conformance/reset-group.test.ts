import { describe, expect, test } from "vitest";
import { openStore } from "../../src/index.js";
import { SimulatedClock } from "../../src/testing/index.js";
import { startCluster } from "../absence/support.js";
import { bodiesOf, drain, numbered, send } from "../client/support.js";
import { withCode } from "../remoting/support.js";
import { simulatedStore } from "../support/simulated.js";
import { SMALL } from "../support/stores.js";
import { onStoreAndClient, refusal, SIDES, startSides } from "./support.js";

const T = { topic: "t", group: "g" };
const AT = { ...T, queueId: 0 };

onStoreAndClient((start) => {
  test("moves a group to the start or the end of every queue, an unwritten one too", async () => {
    const mq = await start(3);
    await mq.appendBatch(numbered(3).map((body, index) => ({ topic: "t", body, queueId: index % 2 })));
    const { offsets } = await mq.resetGroup({ ...T, timeMs: Infinity });
    expect(offsets).toMatchObject([2, 1, 0].map((offset, queueId) => ({ queueId, offset })));
    expect(await drain(mq, T)).toEqual([]);
    await mq.resetGroup({ ...T, timeMs: 0 });
    expect(bodiesOf(await drain(mq, T)).sort()).toEqual(numbered(3));
  });

  test("brings back nothing that was purged, erased by key or deleted", async () => {
    const mq = await start();
    await send(mq, "t", ["purged"]);
    await mq.purgeTopic("t");
    await mq.appendBatch(["erased", "kept"].map((body) => ({ topic: "t", body, keys: body })));
    await mq.eraseByKey({ topic: "t", key: "erased" });
    await mq.resetGroup({ ...T, timeMs: 0 });
    expect(bodiesOf(await drain(mq, T))).toEqual(["kept"]);
    await mq.deleteTopic("t", { graceMs: 60_000 });
    expect(await refusal(() => mq.resetGroup({ ...T, timeMs: 0 }))).toBe("TOPIC_NOT_FOUND");
    await mq.restoreTopic("t");
    expect(await mq.committedOffset(AT)).toBe(3);
  });

  test.each([
    [T, "INVALID_ARGUMENT"],
    [{ ...T, timeMs: NaN }, "INVALID_ARGUMENT"],
    [{ ...T, timeMs: 0, queueId: 0 }, "INVALID_ARGUMENT"],
    [{ ...T, timeMs: 0, group: "a b" }, "INVALID_GROUP_NAME"],
    [{ ...T, timeMs: 0, topic: "a b" }, "INVALID_TOPIC_NAME"],
    [{ ...T, timeMs: 0, topic: "absent" }, "TOPIC_NOT_FOUND"],
  ])("refuses %j", async (options, code) => {
    const mq = await start();
    expect(await refusal(() => mq.resetGroup(options))).toBe(code);
    expect(await mq.listGroups()).toEqual([]);
  });
});

describe.each(SIDES.flatMap((looping) => SIDES.map((acting) => [looping, acting])))(
  "a loop of the %s",
  (looping, acting) => {
    test.each([0, 2, 3])(
      `with message 1 in hand goes on at %i when the ${acting} resets it to that time`,
      async (second) => {
        const clock = new SimulatedClock();
        const sides = await startSides({ clock });
        const startMs = clock.nowMs();
        for (const body of numbered(4)) {
          clock.setNowMs(startMs + 1000 * body);
          await sides.store.append({ topic: "t", body });
        }
        const loop = sides[looping].consume({ ...T, follow: false });
        await loop.next();
        await loop.next();
        await sides[acting].resetGroup({ ...T, timeMs: startMs + 1000 * second - 500 });
        // A broker's notice to a client comes before the reply to that client's next request.
        await sides[looping].committedOffset(AT);
        expect(String((await loop.next()).value.body)).toBe(String(second));
        await loop.return();
      },
    );
  },
);

test("a reset survives a power cut", async () => {
  const { store, disk } = await simulatedStore(["t"], { flush: "sync" });
  await send(store, "t", numbered(3));
  await store.resetGroup({ ...T, timeMs: Infinity });
  await using recovered = await openStore({ ...SMALL, dir: "/store", disk: disk.afterPowerLoss() });
  expect(recovered.committedOffset(AT)).toBe(3);
});

test("a reset fails in part while a broker that has the topic is away", async () => {
  const { a, b, client } = await startCluster();
  await b.stop();
  const failure = await client.resetGroup({ ...T, timeMs: Infinity }).catch((error) => error);
  expect(failure).toEqual(withCode("PARTIAL_FAILURE"));
  expect(failure.result).toMatchObject({ complete: false, offsets: [{ brokerName: "a", queueId: 0, offset: 1 }] });
  expect(a.server.store.committedOffset(AT)).toBe(1);
});
