import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { forEachAtOnce, YieldingLane } from "../../src/os/lanes.js";

test("forEachAtOnce works in order, within its width, and throws the first failure when all have finished", async () => {
  const started = [];
  let [running, mostRunning] = [0, 0];
  const all = forEachAtOnce(new Set([1, 2, 3, 4, 5, 6]), 2, async (id) => {
    started.push(id);
    mostRunning = Math.max(mostRunning, ++running);
    await nextTurn();
    running--;
    if (id % 2) throw new Error(`odd ${id}`);
  });
  await expect(all).rejects.toThrow("odd 1");
  expect({ started, mostRunning, running }).toEqual({ started: [1, 2, 3, 4, 5, 6], mostRunning: 2, running: 0 });
});

describe("a yielding lane", () => {
  /** Runs 100 tasks, each of which moves the time on, and gives how many were running as each began. */
  async function widthsOf(taskMs, onStart = () => {}) {
    let [nowMs, running] = [0, 0];
    const lane = new YieldingLane(() => nowMs);
    const task = async (number) => {
      const width = ++running;
      onStart(lane, number);
      await nextTurn();
      nowMs += taskMs(number);
      running--;
      return width;
    };
    return Promise.all(Array.from({ length: 100 }, (_, number) => lane.run(() => task(number))));
  }

  test("widens to twelve while its tasks are quick, and stays at two while they are slow", async () => {
    expect(Math.max(...(await widthsOf(() => 0)))).toBe(12);
    expect(Math.max(...(await widthsOf(() => 5)))).toBe(2);
  });

  test("narrows once its tasks become slow", async () => {
    const widths = await widthsOf((number) => (number < 50 ? 0 : 5));
    expect([widths[49], Math.max(...widths.slice(65))]).toEqual([12, 2]);
  });

  test("starts narrow again after a pause", async () => {
    let nowMs = 0;
    const lane = new YieldingLane(() => nowMs);
    const isWideForNextTask = () => lane.run(async () => lane.isWide);
    for (let count = 0; count < 10; count++) await isWideForNextTask();
    expect(await isWideForNextTask()).toBe(true);
    nowMs += 1000;
    expect(await isWideForNextTask()).toBe(false);
  });

  test("gives way at once, and for 20 ms", async () => {
    const widths = await widthsOf(
      (number) => (number < 55 ? 0 : 1),
      (lane, number) => number === 40 && lane.giveWay(),
    );
    expect([widths[39], Math.max(...widths.slice(42, 72))]).toEqual([12, 2]);
    expect(Math.max(...widths.slice(80))).toBeGreaterThan(2);
  });
});
