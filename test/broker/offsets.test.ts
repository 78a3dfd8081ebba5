import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Answer, Code, decodeBody, runCluster } from "./support.js";

const QUEUE = { topic: "orders", queueId: 0 };
const GROUP_QUEUE = { ...QUEUE, consumerGroup: "billing" };
const offsetOf = async (peer, code, fields) => Number((await peer.must(code, fields)).fields.offset);
const reset = (peer, fields) =>
  peer.ask(Code.INVOKE_BROKER_TO_RESET_OFFSET, { topic: "orders", group: "billing", isForce: true, ...fields });

test("an offset is committed by itself or with a pull, may go back, and survives a restart", async () => {
  const { peer, broker, store } = await runCluster();
  await peer.sendMany("orders", 5);
  await peer.pull("orders", 4, { commitOffset: 4 });
  expect(await offsetOf(peer, Code.QUERY_CONSUMER_OFFSET, GROUP_QUEUE)).toBe(4);
  await peer.commit("orders", 2);
  expect((await peer.json(Code.GET_ALL_CONSUMER_OFFSET)).offsetTable).toEqual({ "orders@billing": { 0: 2 } });
  await broker.close();

  const restarted = await runCluster({ dir: store.dir });
  expect(await offsetOf(restarted.peer, Code.QUERY_CONSUMER_OFFSET, GROUP_QUEUE)).toBe(2);
});

test("a commit outside the queue is refused, and leaves no trace", async () => {
  const { peer, store } = await runCluster();
  expect((await peer.commit("orders", 1)).code).toBe(Answer.INVALID_PARAMETER);
  expect((await peer.commit("orders", -1)).code).toBe(Answer.INVALID_PARAMETER);
  expect((await peer.commit("orders", 0, { queueId: 1 })).code).toBe(Answer.INVALID_PARAMETER);
  expect((await peer.commit("orders", 0, { consumerGroup: "a@b" })).code).toBe(Answer.INVALID_PARAMETER);
  expect((await peer.commit("nothing", 0)).code).toBe(Answer.TOPIC_NOT_EXIST);
  expect(store.listGroups().flatMap((group) => group.offsets)).toEqual([]);
});

test("a new group starts a young queue at 0, and chooses for itself in one that has lost messages", async () => {
  const { peer, store } = await runCluster();
  await peer.sendMany("orders", 3);
  expect(await offsetOf(peer, Code.QUERY_CONSUMER_OFFSET, GROUP_QUEUE)).toBe(0);
  const strictly = { ...GROUP_QUEUE, setZeroIfNotFound: false };
  expect((await peer.ask(Code.QUERY_CONSUMER_OFFSET, strictly)).code).toBe(Answer.QUERY_NOT_FOUND);
  await store.purgeTopic("orders");
  expect((await peer.ask(Code.QUERY_CONSUMER_OFFSET, GROUP_QUEUE)).code).toBe(Answer.QUERY_NOT_FOUND);
  expect(await offsetOf(peer, Code.GET_MIN_OFFSET, QUEUE)).toBe(3);
});

test("a queue's bounds and times can be asked for", async () => {
  const { peer } = await runCluster();
  for (const body of ["a", "b", "c"]) await sleep(3).then(() => peer.send("orders", body));
  const [first, second] = (await peer.pull("orders", 0)).messages.map((message) => message.storeTimestamp);
  const search = (timestamp, boundaryType) =>
    offsetOf(peer, Code.SEARCH_OFFSET_BY_TIMESTAMP, { ...QUEUE, timestamp, boundaryType });

  expect(await offsetOf(peer, Code.GET_MAX_OFFSET, QUEUE)).toBe(3);
  expect(await offsetOf(peer, Code.GET_MAX_OFFSET, { topic: "nothing", queueId: 0 })).toBe(0);
  expect((await peer.must(Code.GET_EARLIEST_MSG_STORETIME, QUEUE)).fields.timestamp).toBe(`${first}`);
  expect([await search(second), await search(second + 1), await search(2n ** 63n - 1n)]).toEqual([1, 2, 3]);
  expect([await search(second + 1, "UPPER"), await search(0, "upper")]).toEqual([1, 0]);
});

test("a reset moves a connected consumer, whose late commits do not undo it", async () => {
  const { peer, store } = await runCluster();
  await peer.sendMany("orders", 5);
  await peer.pull("orders", 0);
  const held = peer.pull("orders", 5, { commitOffset: 5, holdMs: 50_000 });

  const { offsetTable } = decodeBody(await reset(peer, { timestamp: 0 }));
  expect([...offsetTable]).toEqual([[{ brokerName: "broker-a", ...QUEUE }, 0]]);
  expect(await held).toMatchObject({ code: Answer.PULL_OFFSET_MOVED, next: 0 });
  await peer.commit("orders", 5);
  expect(store.committedOffset({ ...QUEUE, group: "billing" })).toBe(0);

  expect((await peer.pull("orders", 0)).bodies).toHaveLength(5);
  expect((await peer.commit("orders", 5)).code).toBe(0);
});

test("a reset goes to a given offset or the end, and without force never forward", async () => {
  const { peer, store } = await runCluster();
  const committed = () => store.committedOffset({ ...QUEUE, group: "billing" });
  await peer.sendMany("orders", 5);
  expect((await reset(peer, { timestamp: -1 })).code).toBe(Answer.SUBSCRIPTION_GROUP_NOT_EXIST);
  await peer.commit("orders", 1);

  await reset(peer, { timestamp: -1, isForce: false });
  expect(committed()).toBe(1);
  await reset(peer, { timestamp: 0, queueId: 0, offset: 3 });
  expect(committed()).toBe(3);
  expect((await reset(peer, { timestamp: 0, queueId: 0, offset: 6 })).code).toBe(Answer.INVALID_PARAMETER);
  await reset(peer, { timestamp: -1, queueId: -1, offset: -1 });
  expect(committed()).toBe(5);
});
