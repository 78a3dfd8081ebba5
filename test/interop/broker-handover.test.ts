import { expect } from "vitest";
import { connect, openStore, startBroker, verifyStore } from "../../src/index.js";
import { javaAdmin, javaClients } from "./support/clients.js";
import { javaSettings, SIZES } from "./support/engines.js";
import { startJavaBroker } from "./support/java.js";
import { bodies } from "./support/samples.js";
import { CLUSTER, registered, routeOf, startOurNameServer } from "./support/servers.js";
import { eventually, suiteForEachLine, test } from "./support/suite.js";

const [topic, group] = ["orders", "billing"];

suiteForEachLine("servers", (line, sharedScope) => {
  const mqadmin = javaAdmin(sharedScope, line);
  const clients = javaClients(sharedScope, line);

  test("a Java broker takes over our store with its tables and delays, and hands it back", async ({ scope }) => {
    const dir = scope.tempDir();
    const namesrv = await startOurNameServer(scope);
    const all = (store) => bodies(store.read({ topic, queueId: 0 }).messages).map(String);

    // Each side parks a message at a level that is hours long for itself, and a moment for the other.
    let store = scope.own(await openStore({ dir, ...SIZES, delayLevelsMs: [1, 3_600_000] }));
    const ours = scope.own(await startBroker({ store, port: 0, namesrv: namesrv.address, brokerName: "java" }));
    await mqadmin(namesrv, `updateSubGroup -c ${CLUSTER} -g ${group} -q 3`);
    await ours.close();
    await store.createTopic(topic, { queues: 1 });
    await store.createTopic("deleted");
    await store.deleteTopic("deleted");
    await store.appendBatch([{ body: "read" }, { body: "unread" }].map((message) => ({ topic, ...message })));
    await store.commitOffset({ topic, group, queueId: 0, offset: 1 });
    await store.append({ topic, body: "delivered by us", delayLevel: 1 });
    await eventually(() => expect(all(store)).toContain("delivered by us"));
    await store.append({ topic, body: "parked by us", delayLevel: 2 });
    const { counter } = store.dataVersion;
    await store.close();

    const settings = { namesrv, dir, ...javaSettings(), messageDelayLevel: "1s 1s 2h" };
    const java = await registered(namesrv, await startJavaBroker(scope, line, settings));
    expect(await routeOf(mqadmin, namesrv, "deleted")).toEqual([]);
    const consumer = await clients.consumer(scope, namesrv, { group, topic });
    await eventually(() => expect(bodies(consumer.received)).toContain("parked by us"));
    const client = scope.own(await connect({ namesrv: namesrv.address, timeoutMs: 30_000 }));
    await eventually(async () => expect(await client.committedOffset({ topic, group, queueId: 0 })).toBe(4));
    await consumer.stop();
    expect(bodies(consumer.received).sort()).toEqual(["delivered by us", "parked by us", "unread"]);
    expect(await client.topicInfo(`%RETRY%${group}`)).toMatchObject({ queues: 3 });
    await client.createTopic("from-java", { queues: 5 });
    await client.append({ topic, body: "parked by Java", delayLevel: 3 });
    await java.kill("SIGTERM");

    store = scope.own(await openStore({ dir, delayLevelsMs: [1, 1, 1] }));
    expect(store.recovery).toMatchObject({ takenOver: true, damage: [], restoredTopics: [] });
    expect(store.dataVersion.counter).toBeGreaterThan(counter);
    expect(store.topicInfo("from-java")).toMatchObject({ queues: 5 });
    expect(store.committedOffset({ topic, group, queueId: 0 })).toBe(4);
    await eventually(() => expect(all(store)).toContain("parked by Java"));
    expect(all(store)).toEqual(["read", "unread", "delivered by us", "parked by us", "parked by Java"]);
    await store.close();
    expect((await verifyStore({ dir })).faults).toEqual([]);
  });
});
