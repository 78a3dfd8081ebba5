import { expect, test } from "vitest";
import { onStoreAndClient, refusal } from "./support.js";

onStoreAndClient((start) => {
  test("gives back a deleted topic's space with compact, and takes no option for it", async () => {
    const mq = await start();
    await mq.createTopic("gone", { queues: 1 });
    await mq.append({ topic: "t", body: "kept" });
    for (let count = 0; count < 6; count++) await mq.append({ topic: "gone", body: Buffer.alloc(2 ** 20, 1) });
    await mq.deleteTopic("gone");
    expect(await refusal(() => mq.compact({ dryRun: true }))).toBe("INVALID_ARGUMENT");

    expect((await mq.compact()).freedBytes).toBeGreaterThan(3 * 2 ** 20);
    expect([await mq.stats()].flat()[0].commitLog.storedBytes).toBeLessThan(8192);
    expect((await mq.read({ topic: "t", queueId: 0 })).messages).toMatchObject([{ body: Buffer.from("kept") }]);
  });
});
