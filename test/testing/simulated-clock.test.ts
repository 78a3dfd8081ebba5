import { expect, test } from "vitest";
import { SimulatedClock } from "../../src/entries/testing.js";

test("timers fire in order and at their own times, also those that other timers set", async () => {
  const clock = new SimulatedClock({ nowMs: 1000 });
  const fired: number[] = [];
  const note = () => fired.push(clock.nowMs());
  clock.after(30, note);
  clock.after(10, () => void Promise.resolve().then(() => clock.after(5, note)));
  clock.after(20, note).cancel();
  clock.after(51, note);
  await clock.advance(50);
  expect([fired, clock.nowMs()]).toEqual([[1015, 1030], 1050]);
  expect([await clock.advanceToNextTimer(), await clock.advanceToNextTimer()]).toEqual([true, false]);
  expect(fired.at(-1)).toBe(1051);
});

test("setting the wall time moves neither timers nor durations", async () => {
  const clock = new SimulatedClock();
  let fired = false;
  clock.after(10, () => (fired = true));
  clock.setNowMs(5);
  await clock.advance(9);
  expect([fired, clock.nowMs(), clock.monotonicMs()]).toEqual([false, 14, 9]);
  await clock.advance(1);
  expect(fired).toBe(true);
});

test("time cannot be advanced backwards", async () => {
  await expect(new SimulatedClock().advance(-1)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});
