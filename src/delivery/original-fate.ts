import type { Catalog } from "../catalog/index.js";
import { type Host, isValidTopicName, parseMessageId, PROPERTY } from "../format/index.js";
import type { Lookup } from "../messages/index.js";

export const ORIGIN_MESSAGE_ID = "ORIGIN_MESSAGE_ID";

/** No consumer holds on to a message for this long. */
const LONGEST_CONSUMPTION_MS = 24 * 3_600_000;
const OFFSET_MESSAGE_ID = /^([0-9A-F]{32}|[0-9A-F]{56})$/i;

/** "not-here": its topic lost messages on this broker and it is not among the rest, so it is deleted or another's. */
export type Fate = "live" | "deleted" | "not-here";

/** What became of the message that a consumer has sent, whole, to its retry topic. */
export function fateOfOriginal(
  catalog: Catalog,
  lookup: Lookup,
  storeHost: Host,
  nowMs: number,
  properties: Map<string, string>,
): Fate {
  const topic = properties.get(PROPERTY.retryTopic);
  if (!isValidTopicName(topic)) return "live";
  const topicExists = catalog.topicConfig(topic) !== undefined;
  // A message can still be found while its purge is being committed.
  const fateAt = (physicalOffset: number): Fate => (lookup.isDeadAt(physicalOffset) ? "deleted" : "live");

  // It is an offset message id if the original had no unique key or has been retried before, and else that key.
  const originId = properties.get(ORIGIN_MESSAGE_ID) ?? "";
  const uniqueKey = properties.get(PROPERTY.uniqueKey);
  if (originId !== uniqueKey && OFFSET_MESSAGE_ID.test(originId)) {
    const { host, physicalOffset } = parseMessageId(originId);
    if (lookup.messageById(originId)?.msgId === originId) return fateAt(physicalOffset);
    if (host.text === storeHost.text && lookup.isDeadAt(physicalOffset)) return "deleted";
  }
  const [found] = topicExists ? lookup.messagesByKey({ topic, key: uniqueKey ?? originId, max: 1 }) : [];
  if (found !== undefined) return fateAt(found.physicalOffset);

  const removedAtMs = Math.max(
    catalog.deletedAtMs(topic) ?? -1,
    catalog.ledger.history.findLast((entry) => entry.topic === topic)?.timeMs ?? -1,
  );
  if (removedAtMs < 0) return "live";
  return topicExists && nowMs - removedAtMs > LONGEST_CONSUMPTION_MS ? "live" : "not-here";
}
