import { expect } from "vitest";
import { joinProperties } from "../../src/format/properties.js";
import { decodeRecords } from "../../src/format/record/record-decoder.js";
import { connect, openStore, verifyStore } from "../../src/index.js";
import { RemotingClient } from "../../src/remoting/client.js";
import { RequestCode } from "../../src/remoting/codes.js";
import { filesContaining } from "../support/stores.js";
import { javaSettings } from "./support/engines.js";
import { startJavaBroker } from "./support/java.js";
import { registered, startOurNameServer } from "./support/servers.js";
import { eventually, suiteForEachLine, test } from "./support/suite.js";

const CHECK_TRANSACTION_STATE = 39;
const POP_MESSAGE = 200_050;
const MARKER = "s3cr3t";
const INDEX = { indexSlots: 100, indexEntries: 1000 };
const FILES = javaSettings({ maxHashSlotNum: INDEX.indexSlots, maxIndexNum: INDEX.indexEntries });
/** Nothing falls due while the first broker runs. */
const HOLDS_BACK = { messageDelayLevel: "2h", transactionCheckInterval: 3_600_000, timerStopDequeue: true };
const HURRIES = { messageDelayLevel: "1s", transactionCheckInterval: 500, transactionTimeOut: 500 };

suiteForEachLine("servers", (line) => {
  const hasTimers = line.major >= 5;

  test("what Java left pending is counted, and Java goes on with it past every kind of erased copy", async ({
    scope,
  }) => {
    const dir = scope.tempDir();
    const namesrv = await startOurNameServer(scope);
    const askedAbout = [];
    const onCheck = ({ body }) => ({ code: askedAbout.push(String(decodeRecords(body)[0].body)) });
    const peer = scope.own(new RemotingClient({ timeoutMs: 30_000, handlers: { [CHECK_TRANSACTION_STATE]: onCheck } }));
    const client = scope.own(await connect({ namesrv: namesrv.address, timeoutMs: 30_000 }));
    const startJava = async (settings) =>
      registered(namesrv, await startJavaBroker(scope, line, { namesrv, dir, ...FILES, ...settings }));

    let java = await startJava(HOLDS_BACK);
    const call = (code, fields, body) => peer.call(java.address, { code, fields, body: Buffer.from(body ?? "") });
    const send = (topic, body, properties = {}) => {
      const i = joinProperties(Object.entries({ UNIQ_KEY: `${topic}-${body}`, ...properties }));
      const header = { a: "producers", b: topic, c: "TBW102", d: 1, e: 0, f: 0, g: Date.now(), h: 0, i };
      return call(RequestCode.SEND_MESSAGE_V2, header, body);
    };
    const bodiesOf = async (topic) =>
      (await client.read({ topic, queueId: 0 })).messages.map(({ body }) => String(body));

    // The topic that is to be erased comes first, so that its records stand in the way of the other's.
    for (const [topic, text] of Object.entries({ erased: MARKER, kept: "kept" })) {
      await client.createTopic(topic, { queues: 1 });
      const { msgId } = (await send(topic, `${text} plain`)).fields;
      await send(topic, `${text} delayed`, { DELAY: "1" });
      await send(topic, `${text} half`, { TRAN_MSG: "true", PGROUP: "producers" });
      for (const delayLevel of [1, -1]) {
        const offset = Number.parseInt(msgId.slice(-16), 16);
        await call(RequestCode.CONSUMER_SEND_MSG_BACK, { offset, group: "billing", delayLevel, originTopic: topic });
      }
      if (!hasTimers) continue;
      await send(topic, `${text} timer`, { TIMER_DELAY_SEC: "8" });
      const pop = { consumerGroup: "poppers", topic, queueId: 0, maxMsgNums: 1, invisibleTime: 9000, initMode: 0 };
      // Java gives a message its queue entry a moment after the send.
      await eventually(async () => expect(await bodiesOf(topic)).toHaveLength(1));
      await call(POP_MESSAGE, { ...pop, pollTime: 0, bornTime: Date.now() });
    }
    await java.kill("SIGTERM");

    const pendingIn = async () => {
      const store = await openStore({ dir, ...INDEX, readOnly: true });
      await store.close();
      return store.recovery.pending;
    };
    const forEach = (topics) => ({
      timers: hasTimers ? topics : 0,
      transactions: topics,
      pops: hasTimers ? topics : 0,
    });
    const store = scope.own(await openStore({ dir, ...INDEX, background: false }));
    expect(store.recovery.pending).toEqual(forEach(2));
    await (
      await store.deleteTopic("erased", { erase: true })
    ).reclaimed;
    await store.createTopic("erased", { queues: 1 });
    await store.close();
    expect([filesContaining(`${dir}/commitlog`, MARKER), await pendingIn()]).toEqual([[], forEach(1)]);

    java = await startJava(HURRIES);
    const heartbeat = { clientID: "one", producerDataSet: [{ groupName: "producers" }], consumerDataSet: [] };
    await call(RequestCode.HEART_BEAT, {}, JSON.stringify(heartbeat));
    if (hasTimers) await send("kept", "new timer", { TIMER_DELAY_SEC: "2" });
    const expected = ["kept delayed", "kept plain", ...(hasTimers ? ["kept timer", "new timer"] : [])];
    await eventually(async () => expect((await bodiesOf("kept")).sort()).toEqual(expected));
    await eventually(async () => expect(await bodiesOf("%RETRY%billing")).toEqual(["kept plain"]));
    await eventually(() => expect(new Set(askedAbout)).toEqual(new Set(["kept half"])));
    if (hasTimers) await eventually(async () => expect(await bodiesOf("%RETRY%poppers_kept")).toEqual(["kept plain"]));
    expect((await bodiesOf("%DLQ%billing")).at(-1)).toBe("kept plain");
    expect(await bodiesOf("erased")).toEqual([]);
    await java.kill("SIGTERM");

    expect((await verifyStore({ dir })).faults).toEqual([]);
    expect(await pendingIn()).toMatchObject({ timers: 0 });
  });
});
