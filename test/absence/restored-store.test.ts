import { expect, test } from "vitest";
import { restoreStore } from "../../src/index.js";
import { DAY, eventually, startCluster } from "./support.js";

async function restoreOver({ disk }) {
  await disk.removeTree("/store");
  await restoreStore({ from: "/backup", dir: "/store", disk });
}

test.each([
  ["deletion", (client) => client.deleteTopic("t", { erase: true }), undefined, false],
  ["purge", (client) => client.purgeTopic("t", { erase: true }), [], false],
  ["grace time", (client) => client.deleteTopic("t", DAY), undefined, true],
])("a %s that waits for a lost store is applied to the one restored from it", async (_, remove, bodies, keepsBytes) => {
  const { b, client, pending } = await startCluster();
  await b.server.store.backup("/backup");
  // The name server then knows of a stay that the backup lacks.
  await b.stop();
  await b.start();
  await b.stop();
  await remove(client);
  const [{ storeId }] = await pending();
  await restoreOver(b);
  await b.start();
  expect(b.bodies()).toEqual(bodies);
  await eventually(async () => expect(await pending()).toMatchObject([{ storeId }]));
  expect(b.holds("old-secret")).toBe(keepsBytes);
  await client.retireBroker("b", { storeId });
  expect(await pending()).toEqual([]);
});

test("it spares what the old store took after the removal, and what the restored one has taken", async () => {
  const { b, ns, client, pending } = await startCluster();
  await b.stop();
  await client.deleteTopic("t");
  await ns.stop();
  await b.start();
  await b.server.store.append({ topic: "t", body: "in the backup" });
  await b.server.store.backup("/backup");
  await b.stop();
  await restoreOver(b);
  await b.start();
  await b.server.store.append({ topic: "t", body: "after the restore" });
  await ns.start();
  await eventually(async () => expect((await pending()).filter(({ problem }) => problem)).toHaveLength(1));
  expect(b.bodies()).toEqual(["in the backup", "after the restore"]);
});

test("a store that is restored under another broker name inherits nothing", async () => {
  const { b, client } = await startCluster();
  await b.server.store.backup("/backup");
  await b.stop();
  await client.deleteTopic("t");
  await restoreOver(b);
  await b.start({ brokerName: "drill" });
  expect(b.bodies()).toEqual(["old-secret"]);
});
