import { errorCode, errorMessage } from "../api/index.js";
import { sleep } from "../os/index.js";
import type { MappingPool } from "./mapping-pool.js";

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 5000;

/** Repeats a removal that the disk refuses, at growing intervals. Rejects only with the signal's reason. */
export async function retryUntilDone(
  pool: MappingPool,
  signal: AbortSignal | undefined,
  attempt: () => Promise<void>,
): Promise<void> {
  for (let delayMs = FIRST_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_DELAY_MS)) {
    try {
      await attempt();
      pool.stuckRemovals.delete(attempt);
      return;
    } catch (error) {
      // Work that stopped because of the signal has not failed.
      if (signal?.aborted && errorCode(error) === errorCode(signal.reason)) throw error;
      pool.stuckRemovals.set(attempt, errorMessage(error));
      pool.logger.warn({ error: errorMessage(error), retryInMs: delayMs }, "Clean-up failed and will be retried");
    }
    await sleep(pool.clock, delayMs, signal);
    if (signal?.aborted) pool.stuckRemovals.delete(attempt);
    signal?.throwIfAborted();
  }
}
