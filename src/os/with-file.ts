import { errorCode } from "../api/index.js";
import { systemClock } from "./clock.js";
import type { Disk, OpenFile } from "./disk.js";
import { sleep } from "./wakeup.js";

const DESCRIPTOR_WAIT_MS = 50;
const DESCRIPTOR_TRIES = 600;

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

/**
 * A sync that fails stops the store, and a moment at the descriptor limit is no reason for that. So this waits for a
 * descriptor. If there is one at once, `use` begins before this returns.
 */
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
      if (triesLeft === 0 || !["EMFILE", "ENFILE"].includes(errorCode(error) ?? "")) throw error;
      await sleep(systemClock, DESCRIPTOR_WAIT_MS);
    }
  }
  try {
    return await use(opened);
  } finally {
    close(opened);
  }
}

export function syncFile(disk: Disk, path: string): Promise<void> {
  return withFileAsync(disk, path, "write", (file) => file.sync());
}
