import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { silentLogger } from "../../src/api/logger.js";
import { newTopicConfig } from "../../src/format/topic-config.js";
import { systemClock } from "../../src/os/clock.js";
import { NameServerLink } from "../../src/remoting/name-server-link.js";
import { Code, Peer, runNameServer } from "../broker/support.js";
import { remotingClient } from "../remoting/support.js";

test("200,000 topics are routed, and their table is sent again only if the name server needs it", async () => {
  const nameServer = await runNameServer();
  const names = Array.from({ length: 200_000 }, (_, index) => createHash("md5").update(`${index}`).digest("hex"));
  const table = new Map(names.map((name) => [name, newTopicConfig(name, 3)]));
  const broker = { clusterName: "main", brokerName: "a", brokerAddr: "127.0.0.1:1", brokerId: 0 };
  let [sequence, counter, tablesSent] = [0, 1, 0];
  const source = {
    stamp: () => ({ broker, session: "s", sequence: ++sequence, dataVersion: { counter, timestamp: 1 } }),
    count: () => table.size,
    all: () => (tablesSent++, [...table.values()]),
    get: (name) => table.get(name),
  };
  const environment = { client: remotingClient(), clock: systemClock, logger: silentLogger };
  const link = new NameServerLink(nameServer.address, source, environment);
  const refresh = () => (link.refresh(), link.caughtUp(60_000));
  const routes = new Peer(nameServer);

  await refresh();
  expect((await routes.json(Code.GET_ALL_TOPIC_LIST_FROM_NAMESERVER)).topicList).toHaveLength(200_000);
  const { queueDatas } = await routes.json(Code.GET_ROUTEINFO_BY_TOPIC, { topic: names.at(-1) });
  expect(queueDatas).toMatchObject([{ readQueueNums: 3, writeQueueNums: 3, perm: 6 }]);

  table.delete(names[0]);
  counter++;
  link.registerChanges([names[0]]);
  await refresh();
  expect([await routes.brokersOf(names[0]), tablesSent]).toEqual([[], 1]);

  await routes.must(Code.DELETE_TOPIC_IN_NAMESRV, { topic: names[1] });
  await refresh();
  expect([await routes.brokersOf(names[1]), tablesSent]).toEqual([["a"], 2]);

  link.registerChanges(names);
  await link.caughtUp(60_000);
  expect([link.state, tablesSent]).toEqual(["registered", 3]);
  await link.stop();
});
