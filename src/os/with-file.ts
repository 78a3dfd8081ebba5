import type { Disk, OpenFile } from "./disk.js";

type Mode = Parameters<Disk["open"]>[1];

export function withFile<T>(disk: Disk, path: string, mode: Mode, use: (file: OpenFile) => T): T {
  const file = disk.open(path, mode);
  try {
    return use(file);
  } finally {
    file.close();
  }
}

export async function withFileAsync<T>(
  disk: Disk,
  path: string,
  mode: Mode,
  use: (file: OpenFile) => Promise<T>,
): Promise<T> {
  const file = disk.open(path, mode);
  try {
    return await use(file);
  } finally {
    file.close();
  }
}

/** Like `Promise.all`, but even after a failure it waits for the rest, so that no disk call outlives its caller. */
export async function allFinished(work: Iterable<Promise<unknown>>): Promise<void> {
  for (const outcome of await Promise.allSettled(work)) if (outcome.status === "rejected") throw outcome.reason;
}
