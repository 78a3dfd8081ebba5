import type { QueueAddress } from "../api/index.js";
import type { Reading } from "../broker/read-positions.js";
import type { Context } from "../doors/remoting/context.js";

export interface GroupQueue extends QueueAddress {
  group: string;
}

/** Where the group reads on: at its committed offset, or else at the queue's first message. */
export function startOffset({ access }: Context, { topic, group, queueId }: GroupQueue): number {
  const { minOffset, maxOffset } = access.queueInfo(topic, queueId);
  return Math.min(Math.max(access.offsets.get(topic, group, queueId) ?? 0, minOffset), maxOffset);
}

/**
 * False, with nothing stored, for an offset that the consumer cannot have reached in this queue. It comes from an
 * earlier topic of the same name or from before a reset, and to store it, or the queue's end, would skip messages.
 */
export function tryCommit(context: Context, queue: GroupQueue, offset: number, reading: Reading | undefined): boolean {
  const { access } = context;
  const { topic, group, queueId } = queue;
  if (offset === access.offsets.get(topic, group, queueId)) return true;
  if (offset < 0 || offset > access.queueInfo(topic, queueId).maxOffset) return false;
  if (reading?.hasReached(queueId, offset) === false && offset !== startOffset(context, queue)) return false;
  access.offsets.commit(topic, group, queueId, offset);
  return true;
}
