import type { ConsumeQueue } from "./queues/consume-queue.js";

/** A topic's queues on their way out. */
export class RemovedTopic {
  /** By each directory that was moved, its path in the trash. */
  readonly trashPaths = new Map<string, string>();

  constructor(
    readonly topic = "",
    readonly queues: readonly ConsumeQueue[] = [],
  ) {}

  get fileBytes(): number {
    return this.queues.reduce((sum, queue) => sum + queue.fileBytes, 0);
  }
}
