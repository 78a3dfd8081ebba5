import { SimulatedClock, SimulatedDisk } from "../../src/entries/testing.js";
import { openStore } from "../../src/index.js";
import { SMALL } from "./stores.js";

/** A store on a simulated disk and clock, whose topics have one queue each. */
export async function simulatedStore(topics: string[], options = {}) {
  const clock = new SimulatedClock();
  const machine = await start(new SimulatedDisk({ seed: 1, clock }), clock, options);
  for (const name of topics) await machine.store.createTopic(name, { queues: 1 });
  return machine;
}

async function start(disk, clock, options) {
  const store = await openStore({ dir: "/store", ...SMALL, ...options, disk, clock });
  const quiet = async () => {
    for (let turns = 0, seen = -1; turns < 4; seen = disk.operations) {
      await disk.idle();
      turns = disk.operations === seen ? turns + 1 : 0;
    }
  };
  const filesUnder = (path) =>
    disk
      .list(path)
      .flatMap(({ name, isDirectory }) => (isDirectory ? filesUnder(`${path}/${name}`) : [`${path}/${name}`]));
  return {
    ...{ store, disk, clock, quiet },
    /** Lets time pass, on a disk that finishes what each timer starts. */
    async wait(durationMs) {
      for (let leftMs = durationMs; leftMs > 0; leftMs -= 100)
        await quiet().then(() => clock.advance(Math.min(leftMs, 100)));
      await quiet();
    },
    stepClock: (byMs) => clock.setNowMs(clock.nowMs() + byMs),
    filesContaining: (text) => filesUnder("/store").filter((path) => disk.readFile(path).includes(text)),
    /** Cuts the power now, and gives the way to start on what is left. */
    afterPowerLoss() {
      const next = new SimulatedClock({ nowMs: clock.nowMs() });
      const image = disk.afterPowerLoss({ clock: next });
      return () => start(image, next, options);
    },
    /** `change` is given the disk while nothing runs on it. */
    async afterKill(changedOptions = {}, change = async () => {}) {
      const next = new SimulatedClock({ nowMs: clock.nowMs() });
      const image = disk.afterKill({ clock: next });
      await change(image);
      return start(image, next, { ...options, ...changedOptions });
    },
  };
}
