// A batch this large is answered before its directories are renamed.
import { expect, test } from "vitest";
import { DIR, TINY } from "./harness/machine.js";
import { openStore, SimulatedClock, SimulatedDisk } from "./harness/product.js";

const DOOMED = Array.from({ length: 257 }, (_, number) => `doomed${number}`);
const REUSED = DOOMED.at(-1);
/** Renames are alike, and each costs an opening. */
const RENAMES_PER_CRASH = 40;

const openOn = (disk, clock = new SimulatedClock()) => openStore({ ...TINY, dir: DIR, disk, clock });
const bodiesOf = (store, topic) => store.read({ topic, queueId: 0 }).messages.map(({ body }) => String(body));
const namesIn = (disk, path) => (disk.list(`${DIR}/${path}`) ?? []).map(({ name }) => name).sort();

async function filled() {
  const [disk, clock] = [new SimulatedDisk({ seed: 3 }), new SimulatedClock()];
  const store = await openOn(disk, clock);
  await Promise.all([...DOOMED, "kept"].map((topic) => store.createTopic(topic, { queues: 1 })));
  await store.appendBatch([...DOOMED, "kept"].map((topic) => ({ topic, body: "old" })));
  return { disk, clock, store };
}

test("after the reply, no crash brings a topic back or harms its successor", async () => {
  const { disk, store } = await filled();
  await store.deleteTopics(DOOMED);
  expect(namesIn(disk, "consumequeue")).toContain(REUSED);
  expect(String(disk.afterPowerLoss().readFile(`${DIR}/config/topics.json`))).not.toContain("doomed");

  const images = [];
  let [renames, isAppended] = [0, false];
  const takeImages = () => images.push(...[disk.afterKill(), disk.afterPowerLoss()].map((each) => [each, isAppended]));
  const stopWatching = disk.watch(({ call, path }) => {
    const isOneOfMany = /doomed|trash\//.test(path) && !path.includes(`${REUSED}/`);
    if (isOneOfMany ? call === "rename" && renames++ % RENAMES_PER_CRASH === 0 : /sync/i.test(call)) takeImages();
  });
  await store.createTopic(REUSED, { queues: 1 });
  await store.append({ topic: REUSED, body: "new" });
  stopWatching();
  isAppended = true;
  takeImages();
  expect(renames).toBe(DOOMED.length);

  for (const [image, hasNew] of images) {
    const recovered = await openOn(image);
    await recovered.reclaimed();
    const topics = recovered.listTopics().map(({ name }) => name);
    expect(topics.filter((name) => name !== REUSED)).toEqual(["kept"]);
    expect(bodiesOf(recovered, "kept")).toEqual(["old"]);
    const reused = topics.includes(REUSED) ? bodiesOf(recovered, REUSED) : [];
    expect(hasNew ? [["new"]] : [["new"], []]).toContainEqual(reused);
    expect(namesIn(image, "consumequeue").filter((name) => !topics.includes(name))).toEqual([]);
    expect([namesIn(image, "jettison/trash"), image.violations]).toEqual([[], []]);
  }
});

test.each(["reclaimed", "close"])("%s() straight after the reply waits for the files to go", async (method) => {
  const { disk, store } = await filled();
  await store.deleteTopics(DOOMED);
  expect(store.stats().pendingReclaimBytes).toBe(DOOMED.length * TINY.consumeQueueFileSize);
  await store[method]();
  expect([namesIn(disk, "consumequeue"), namesIn(disk, "jettison/trash")]).toEqual([["kept"], []]);
});

test.each(["topics.json", "consumequeue"])("a refusal at %s is reported and retried", async (part) => {
  const { disk, clock, store } = await filled();
  const lift = disk.fail({ code: "EIO", when: ({ call, path }) => call === "rename" && path.includes(part) });
  const results = await store.deleteTopics(DOOMED);
  await expect.poll(() => store.stats().reclaimError).toContain("EIO");
  expect(store.listTopics().map(({ name }) => name)).toEqual(["kept"]);

  lift();
  await clock.advance(1000);
  await Promise.all(results.map(({ reclaimed }) => reclaimed));
  expect([namesIn(disk, "consumequeue"), store.stats().reclaimError]).toEqual([["kept"], undefined]);
});

test("deleting a name again while its files are stuck does not report them gone", async () => {
  const { disk, clock, store } = await filled();
  const lift = disk.fail({ code: "EIO", when: ({ call, path }) => call === "rename" && path.includes("consumequeue") });
  await store.deleteTopic(REUSED);
  const { reclaimed } = await store.deleteTopic(REUSED);
  const leftWhenReclaimed = reclaimed.then(() => namesIn(disk, "consumequeue"));
  await disk.idle();

  lift();
  await clock.advance(1000);
  expect(await leftWhenReclaimed).not.toContain(REUSED);
});
