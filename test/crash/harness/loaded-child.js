// Keeps a real store busy until it is killed. Each call goes into the ledger file before it is made, and its answer after.
import { openSync, writeSync } from "node:fs";
import { setImmediate, setTimeout } from "node:timers/promises";
import { Ledger } from "./ledger.js";
import { GROUPS, RETRY_TOPIC, TOPICS } from "./messages.js";
import { openStore, Random } from "./product.js";
import { Workload } from "./workload.js";

const { options, ledgerPath, tick, seed } = JSON.parse(process.argv[2]);
const ledgerFile = openSync(ledgerPath, "w");
const ledger = new Ledger((event) => writeSync(ledgerFile, `${JSON.stringify(event)}\n`));
ledger.tick = tick;
const random = new Random(seed);

// The parent's end of the pipe closes if it dies first.
process.stdin.on("close", () => process.exit(2)).resume();
writeSync(1, "opening\n");
const store = await openStore(options);
await store.createTopic(RETRY_TOPIC, { queues: 1 });
const workload = new Workload({ store, ledger, options, clock: { nowMs: Date.now } });
for (const topic of TOPICS) await workload.run({ do: "create", topic });
writeSync(1, "open\n");

/** The last topic is never deleted: it shows that the others' deletions disturb nobody. */
const doomed = () => random.pick(TOPICS.slice(0, -1));
const place = () => ({ topic: random.pick(TOPICS), queueId: random.below(2) });
const message = () => ({
  ...place(),
  sizeBytes: random.chance(0.05) ? 4096 + random.below(16_384) : 10 + random.below(400),
  delayLevel: random.chance(0.03) ? 1 : undefined,
});

async function lane(pauseMs, nextSteps) {
  for (;;) {
    for (const step of nextSteps()) await workload.run(step);
    if (workload.problem) throw workload.problem;
    await (pauseMs > 0 ? setTimeout(random.below(pauseMs)) : setImmediate());
  }
}

await Promise.all([
  lane(0, () => [{ do: "append", ...message() }]),
  lane(2, () => [{ do: "batch", messages: Array.from({ length: 1 + random.below(8) }, message) }]),
  lane(4, () => [{ do: "retry", ...place(), delayLevel: random.pick([undefined, 2]) }]),
  lane(10, () => [{ do: "commit", ...place(), group: random.pick(GROUPS), behind: random.below(3) }]),
  lane(60, () => [{ do: "flush" }]),
  lane(30, () => {
    const [topic, erase] = [doomed(), random.chance(0.5)];
    if (random.chance(0.25)) return [{ do: "purge", topic, erase }];
    return [
      { do: "delete", topics: [topic], erase },
      { do: "create", topic },
    ];
  }),
]);
