import { expect, test } from "vitest";
import { openStore } from "../../src/store/open-store.js";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { Answer, closedAfterTest, Code, PATIENTLY, runCluster, SMALL_FILES } from "./support.js";

async function clusterOnSimulatedDisk() {
  const disk = new SimulatedDisk({ seed: 3 });
  const afterPowerLoss = async () =>
    closedAfterTest(await openStore({ dir: "/store", disk: disk.afterPowerLoss(), ...SMALL_FILES }));
  return { disk, afterPowerLoss, ...(await runCluster({ dir: "/store", disk })) };
}

test("what the broker has acknowledged survives a power cut: a send, a commit, a group and a deletion", async () => {
  const { peer, afterPowerLoss } = await clusterOnSimulatedDisk();
  await peer.send("orders", "paid");
  expect((await afterPowerLoss()).topicInfo("orders").messages).toBe(1);
  await peer.commit("orders", 1);
  expect((await afterPowerLoss()).committedOffset({ topic: "orders", group: "billing", queueId: 0 })).toBe(1);
  await peer.must(Code.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, {}, { groupName: "audit" });
  expect((await afterPowerLoss()).listGroups().map(({ name }) => name)).toContain("audit");
  await peer.deleteTopic("orders");
  expect((await afterPowerLoss()).topicInfo("orders")).toBeUndefined();
});

test("on a full disk sends are refused, while reads and deletion work, and sends resume by themselves", async () => {
  const { disk, peer, routes } = await clusterOnSimulatedDisk();
  await peer.send("orders", "kept");
  await peer.send("doomed", "x");
  const sendLarge = async () => (await peer.send("orders", Buffer.alloc(1 << 20))).code;
  disk.capacityBytes = disk.usedBytes;
  await expect.poll(sendLarge, PATIENTLY).toBe(Answer.SERVICE_NOT_AVAILABLE);

  await peer.heartbeat("one", { orders: "*" });
  expect((await peer.pull("orders", 0, { maxMsgNums: 1 })).bodies).toEqual(["kept"]);
  await peer.deleteTopic("doomed");
  expect(await routes.brokersOf("doomed")).toEqual([]);

  disk.capacityBytes = 2 ** 40;
  await expect.poll(sendLarge, PATIENTLY).toBe(0);
});
