import { expect, test } from "vitest";
import { Peer } from "../broker/support.js";
import { filesContaining } from "../support/stores.js";
import { refusal, SIDES, startSides } from "./support.js";

const OWN = ["%RETRY%acme", "%DLQ%acme", "%RETRY%acme+t"];
const OTHERS = ["%DLQ%other", "%RETRY%other", "t"];

/** Two groups that each have a dead letter and a retry that waits. */
async function withTwoGroups() {
  const sides = await startSides({ commitLogFileSize: 2 ** 20, indexEntries: 4096, indexSlots: 64 });
  const { store, broker } = sides;
  const peer = new Peer(broker);
  await peer.send("t", "order");
  const [message] = (await peer.pull("t", 0)).messages;
  for (const group of ["acme", "other"]) {
    for (const delayLevel of [-1, 18]) expect((await peer.sendBack(message, { group, delayLevel })).code).toBe(0);
    await store.commitOffset({ topic: "t", queueId: 0, group, offset: 1 });
  }
  await store.createTopic("%RETRY%acme+t", { queues: 1 });
  const names = () => store.listTopics().flatMap(({ name, system }) => (system ? [] : [name]));
  return { ...sides, names };
}

test.each(SIDES)("the %s deletes a group with its topics, and only the journal keeps its name", async (side) => {
  const { store, broker, names, ...sides } = await withTwoGroups();
  await store.deleteTopic("%RETRY%acme+t", { graceMs: 3_600_000 });
  const mq = { store, ...sides }[side];
  const { existed, topics } = await mq.deleteGroup("acme", { withTopics: true, erase: true, caller: "me" });
  expect([existed, topics.map(({ topic, existed, messages }) => [topic, existed, messages])]).toEqual([
    true,
    OWN.map((name) => [name, true, name.includes("DLQ") ? 1 : 0]),
  ]);
  await Promise.all(topics.map(({ reclaimed }) => reclaimed));
  expect(store.history()).toMatchObject(OWN.map((topic) => ({ topic, state: "erased" })));
  expect([names(), store.topicInfo("%DLQ%other").messages, store.topicInfo("t").groups]).toEqual([
    OTHERS,
    1,
    ["other"],
  ]);
  const again = await mq.deleteGroup("acme", { withTopics: true });
  expect(again).toMatchObject({ existed: false, topics: [{ existed: false }, { existed: false }] });
  await broker.close();
  expect(filesContaining(store.dir, "acme").filter((path) => !/journal(\.bak)?$/.test(path))).toEqual([]);
});

test.each(SIDES)("the %s deletes neither group nor topics if it refuses one, and no topic unasked", async (side) => {
  const { names, ...sides } = await withTwoGroups();
  const [mq, all] = [sides[side], names()];
  await mq.updateTopic("%DLQ%acme", { protected: true });
  expect(await refusal(() => mq.deleteGroup("acme", { withTopics: true }))).toBe("TOPIC_PROTECTED");
  await mq.updateTopic("%DLQ%acme", { protected: false });
  for (const options of [{ erase: true }, { withTopics: "no" }, { withTopics: true, graceMs: 1 }])
    expect(await refusal(() => mq.deleteGroup("acme", options))).toBe("INVALID_ARGUMENT");
  const loop = mq.consume({ topic: "%DLQ%acme", group: "acme" });
  await loop.next();
  expect(await refusal(() => mq.deleteGroup("acme", { withTopics: true }))).toBe("GROUP_BUSY");
  await loop.return();

  const result = await mq.deleteGroup("acme");
  expect([result.existed, "topics" in result, names()]).toEqual([true, false, all]);
});
