import { type Clock, systemClock } from "./clock.js";
import type { Disk, OpenFile } from "./disk.js";
import { isOutOfDescriptors } from "./health.js";
import { sleep } from "./wakeup.js";

const DESCRIPTOR_WAIT_MS = 50;
const DESCRIPTOR_TRIES = 100;
const BLOCKING_TRIES = 20;

type Mode = Parameters<Disk["open"]>[1];

export function withFile<T>(disk: Disk, path: string, mode: Mode, use: (file: OpenFile) => T): T {
  const file = disk.open(path, mode);
  try {
    return use(file);
  } finally {
    file.close();
  }
}

export function withFileAsync<T>(
  disk: Disk,
  path: string,
  mode: Mode,
  use: (file: OpenFile) => Promise<T>,
): Promise<T> {
  return withDescriptor(
    () => disk.open(path, mode),
    (file) => file.close(),
    use,
  );
}

/** Waits out a moment at the descriptor limit. If there is a descriptor at once, `use` begins before this returns. */
export async function withDescriptor<D, T>(
  open: () => D,
  close: (opened: D) => void,
  use: (opened: D) => Promise<T>,
): Promise<T> {
  let opened: D | undefined;
  for (let triesLeft = DESCRIPTOR_TRIES; opened === undefined; triesLeft--) {
    try {
      opened = open();
    } catch (error) {
      if (triesLeft === 0 || !isOutOfDescriptors(error)) throw error;
      await sleep(systemClock, DESCRIPTOR_WAIT_MS);
    }
  }
  try {
    return await use(opened);
  } finally {
    close(opened);
  }
}

/** For work that cannot be refused. It is repeated for as long as descriptors are short, or until the signal fires. */
export async function untilDescriptor(clock: Clock, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (signal.aborted || !isOutOfDescriptors(error)) throw error;
      await sleep(clock, DESCRIPTOR_WAIT_MS, signal);
    }
  }
}

/**
 * The same for work that cannot give way either, so this blocks the thread, for a second at most. It is for a step
 * that follows one which had a descriptor: only another thread or process can have taken that since.
 */
export function insistOnDescriptor<T>(work: () => T): T {
  for (let triesLeft = BLOCKING_TRIES; ; triesLeft--) {
    try {
      return work();
    } catch (error) {
      if (triesLeft === 0 || !isOutOfDescriptors(error)) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, DESCRIPTOR_WAIT_MS);
    }
  }
}

export function syncFile(disk: Disk, path: string): Promise<void> {
  return withFileAsync(disk, path, "write", (file) => file.sync());
}
