import { expect, test } from "vitest";
import { Random } from "../../src/testing/random.js";
import { DAY, startCluster } from "./support.js";

const SEEDS = Array.from({ length: Number(process.env.ABSENCE_SEEDS ?? 2) }, (_, at) => at + 1);
const STEPS = ["create", "create", "append", "append", "delete", "purge", "hide", "restore", "restore"];

/** What a broker that is there makes of a call. A topic is its messages, and whether it is hidden. */
const EFFECTS = {
  delete: () => undefined,
  purge: (topic) => (topic?.hidden === false ? { ...topic, bodies: [] } : topic),
  hide: (topic) => topic && { ...topic, hidden: true },
  restore: (topic) => topic && { ...topic, hidden: false },
};

test.each(SEEDS)("a broker that returns has what it would have if it had been there: seed %i", async (seed) => {
  const { b, ns, client, settled, pending } = await startCluster({ names: ["b"] });
  const random = new Random(seed);
  const model = { t: { bodies: ["old-secret"], hidden: false }, u: undefined };
  const trace = [];

  async function step(isAway) {
    const [action, name, erase] = [random.pick(STEPS), random.pick(["t", "u"]), random.chance(0.3)];
    const topic = model[name];
    if (action === "create" || action === "append") {
      if (isAway || topic?.hidden) return;
      model[name] = { bodies: [...(topic?.bodies ?? []), `m${trace.push(`append ${name}`)}`], hidden: false };
      await client.createTopic(name, { queues: 1 });
      return b.server.store.append({ topic: name, body: model[name].bodies.at(-1) });
    }
    // The broker would find the topic still hidden, and refuse the purge.
    if (action === "hide" && (await pending()).some((one) => one.topic === name && one.action === "restore")) return;
    trace.push(`${action} ${name}${erase ? " erase" : ""}`);
    const calls = {
      delete: () => client.deleteTopic(name, { erase }),
      purge: () => client.purgeTopic(name, { erase }),
      hide: () => client.deleteTopic(name, { erase, ...DAY }),
      restore: () => client.restoreTopic(name),
    };
    const result = await calls[action]().catch((error) => expect(error.code).toBe("TOPIC_NOT_FOUND"));
    model[name] = EFFECTS[action](topic);
    const hasChanged = JSON.stringify(model[name]) !== JSON.stringify(topic);
    if (hasChanged) expect(result.pending, trace.join(", ")).toEqual(isAway ? ["b"] : []);
  }

  for (let round = 0; round < 6; round++) {
    for (let left = 5; left > 0; left--) await step(false);
    trace.push("leave");
    await (random.chance(0.5) ? b.stop() : b.losePower());
    for (let left = 7; left > 0; left--) await step(true);
    if (random.chance(0.5)) await ns.losePower().then(() => ns.start());
    trace.push("return");
    await b.start();
    for (const [name, topic] of Object.entries(model)) {
      const isHidden = b.server.store.history({ topic: name }).some(({ grace }) => grace);
      const wanted = [topic?.hidden ? undefined : topic?.bodies, topic?.hidden ?? false];
      expect([b.bodies(name), isHidden], trace.join(", ")).toEqual(wanted);
    }
    await settled();
  }
});
