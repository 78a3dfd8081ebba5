// Crash-tests a small program: it cuts the power at each of the program's disk operations in turn, and checks what
// the next start finds. Run it with `node examples/crash-test.js`.
import assert from "node:assert/strict";
import { openStore } from "jettison-mq";
import { SimulatedClock, SimulatedDisk } from "jettison-mq/testing";

const ORDERS = ["o-1", "o-2", "o-3"];

// Small files make each run quick. On the real clock, a store whose disk has crashed would go on retrying its clean-up.
const open = (disk) =>
  openStore({ dir: "/store", disk, clock: new SimulatedClock(), commitLogFileSize: 4096, consumeQueueFileSize: 200 });

/** The program under test. It must confirm no order that a crash could lose. */
async function takeOrders(disk, confirm) {
  const store = await open(disk);
  await store.createTopic("orders", { queues: 1 });
  for (const order of ORDERS) {
    await store.append({ topic: "orders", body: order });
    confirm(order);
  }
  await store.close();
}

async function storedOrders(disk) {
  const store = await open(disk);
  const messages = store.topicInfo("orders") ? store.read({ topic: "orders", queueId: 0 }).messages : [];
  await store.close();
  return messages.map((message) => message.body.toString());
}

let cuts = 0;
for (let isCut = true; isCut;) {
  const disk = new SimulatedDisk({ seed: cuts });
  const confirmed = [];
  disk.crashAt(cuts + 1);
  await takeOrders(disk, (order) => confirmed.push(order)).catch((error) => assert(disk.crashed, error));
  const stored = await storedOrders(disk.afterPowerLoss());
  assert.deepEqual(stored.slice(0, confirmed.length), confirmed, `an order was lost at operation ${cuts + 1}`);
  isCut = disk.crashed;
  if (isCut) cuts += 1;
}
console.log(`No confirmed order was lost in ${cuts} power cuts.`);

// A crash can also be aimed at a step of a deletion.
for (const step of ["log-synced", "committed"]) {
  const disk = new SimulatedDisk();
  await takeOrders(disk, () => {});
  const store = await open(disk);
  disk.crashAt(step);
  await store.deleteTopic("orders").catch((error) => assert(disk.crashed, error));
  console.log(`A power cut at "${step}" leaves ${(await storedOrders(disk.afterPowerLoss())).length} orders.`);
}
