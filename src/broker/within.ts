import type { Clock } from "../os/index.js";

/** What the work gives, or undefined if it takes longer than this. The work goes on either way. */
export async function within<T>(clock: Clock, timeoutMs: number, work: Promise<T>): Promise<T | undefined> {
  let expire = (): void => {};
  const expired = new Promise<undefined>((resolve) => (expire = () => resolve(undefined)));
  const timer = clock.after(timeoutMs, expire);
  try {
    return await Promise.race([work, expired]);
  } finally {
    timer.cancel();
  }
}
