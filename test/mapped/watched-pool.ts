import { vi } from "vitest";
import { MappingPool } from "../../src/entries/mapped.js";
import { systemClock } from "../../src/os/clock.js";
import { systemDisk } from "../../src/os/system-disk.js";

/** A pool on the real disk, whose mappings can be watched and whose timers wait for `advance`. */
export function watchedPool(mapper, options = {}) {
  const disk = systemDisk(mapper);
  const mappings = [];
  const { open } = disk;
  disk.open = (path, mode) => {
    const file = open(path, mode);
    const map = file.map.bind(file);
    file.map = (...args) => {
      const mapping = map(...args);
      for (const method of ["unmap", "unmapNow", "sync", "prefault"]) vi.spyOn(mapping, method);
      mappings.push(mapping);
      return mapping;
    };
    return file;
  };

  let nowMs = 0;
  const timers = new Set();
  const clock = {
    ...systemClock,
    monotonicMs: () => nowMs,
    after(delayMs, callback) {
      const timer = { dueMs: nowMs + delayMs, callback, cancel: () => timers.delete(timer) };
      timers.add(timer);
      return timer;
    },
  };
  async function advance(ms) {
    nowMs += ms;
    for (const timer of [...timers]) if (timer.dueMs <= nowMs && timer.cancel()) timer.callback();
    await clock.nextTurn();
  }

  const unmapCounts = () => mappings.map(({ unmap, unmapNow }) => unmap.mock.calls.length + unmapNow.mock.calls.length);
  return { pool: new MappingPool({ ...options, disk, clock }), disk, mappings, timers, advance, unmapCounts };
}

export const systemFailure = (code) => Object.assign(new Error(`${code}: injected`), { code });
