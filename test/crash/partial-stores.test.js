import { expect, test } from "vitest";
import { DIR, Machine } from "./harness/machine.js";
import { repairStore } from "./harness/product.js";
import { append, commit, create, repeat, wait } from "./harness/scenarios.js";

const under = (machine, directories) => directories.flatMap((name) => [...machine.files(`${DIR}/${name}`)]);

async function restore(machine, files) {
  for (const [path, content] of files) await machine.overwrite(path.slice(DIR.length + 1), content);
}

test.each([
  [["commitlog", "consumequeue"], 3],
  [["consumequeue"], 6],
])(
  "a copy of a running store whose %s are older than its checkpoint serves all that its log has",
  async (old, count) => {
    const sends = repeat(3, () => append("A"));
    const running = await Machine.prepared({}, {}, [create("A"), create("X_A"), append("X_A"), ...sends]);
    const copiedFirst = under(running, old);
    await running.run([...sends, wait(7000)]);
    const copy = running.after("kill");
    await restore(copy, copiedFirst);
    const { store } = await copy.open();
    expect(store.read({ topic: "A", queueId: 0 })).toMatchObject({ messages: { length: count }, maxOffset: count });
    expect(store.recovery.rebuiltQueues).toBe(true);
  },
);

test("a start without the log's volume is refused and changes nothing, until a repair says to go on", async () => {
  const steps = [create("A"), create("X_A"), append("A"), append("X_A"), commit("X_A"), { do: "purge", topic: "A" }];
  const machine = (await Machine.prepared({}, {}, [...steps, { do: "close" }])).after("kill");
  const log = under(machine, ["commitlog"]);
  await machine.remove(log.map(([path]) => path.slice(DIR.length + 1)));
  await expect(machine.open()).rejects.toMatchObject({ code: "STORE_CORRUPT" });

  const repaired = machine.after("kill");
  await repaired.drive(() => repairStore({ dir: DIR, disk: repaired.disk, clock: repaired.clock }));
  expect((await repaired.open()).store.topicInfo("X_A").messages).toBe(0);

  await restore(machine, log);
  await machine.recover({ settle: true });
});
