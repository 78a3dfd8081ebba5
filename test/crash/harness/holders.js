import assert from "node:assert/strict";
import { EmbeddedStore } from "./product.js";

/**
 * Holds a queue file of the topic and the oldest log file for `ms`, as a slow reader would. At the end each hold must
 * still be readable, whatever has become of its file, or say that it was revoked.
 */
export function holdFiles(store, clock, { topic, ms }, onProblem) {
  const { log } = EmbeddedStore.roomsOf(store);
  const ways = [
    () => store.holdQueueFile({ topic, queueId: 0 }),
    () => (log.keptFrom < log.endOffset ? log.files.fileAt(log.keptFrom).hold() : undefined),
  ];
  for (const take of ways) {
    let hold;
    try {
      hold = take();
    } catch {
      // There may be no such topic, or the disk may have been told to fail.
    }
    if (hold === undefined) continue;
    clock.after(ms, () => {
      try {
        assert.equal(hold.read(0, 8).length, 8);
      } catch (error) {
        if (error.code !== "HOLD_REVOKED") onProblem(error);
      }
      hold.release();
    });
  }
}
