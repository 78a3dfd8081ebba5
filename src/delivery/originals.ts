import type { Catalog } from "../catalog/index.js";
import {
  findProperty,
  indexKeysOf,
  isGroupTopic,
  isValidTopicName,
  messageId,
  parseMessageId,
  PROPERTY,
  type RecordCursor,
} from "../format/index.js";
import {
  type Appender,
  type EncodedMessage,
  isAlive,
  isBeingRemoved,
  isRemoved,
  type Lookup,
  type Names,
  originOf,
  possibleIdDigests,
  readingsOf,
} from "../messages/index.js";
import type { Clock } from "../os/index.js";

/** No consumer holds on to a message for this long. */
const LONGEST_CONSUMPTION_MS = 24 * 3_600_000;
const OFFSET_MESSAGE_ID = /^([0-9A-F]{32}|[0-9A-F]{56})$/i;

export type Fate =
  /** `origin` is the topic whose deletion must take a copy, if that is known. */
  | { kind: "live"; origin: string | undefined; isFound: boolean }
  | { kind: "removed" }
  /** A deletion, a purge or an erasure by key is under way, and may yet be refused. */
  | { kind: "undecided" }
  /** It is of one of these topics on another broker. If no other has one, it is as `otherwise` says. */
  | { kind: "not-here"; topics: string[]; otherwise: Fate };

const REMOVED: Fate = { kind: "removed" };
const UNDECIDED: Fate = { kind: "undecided" };
const unfound = (origin: string | undefined): Fate => ({ kind: "live", origin, isFound: false });

/**
 * Tells what has become of a message that a consumer hands back. What the consumer says of it only guides the search.
 * Invariant: where the store cannot tell, the message counts as live.
 */
export class Originals {
  constructor(
    private readonly clock: Clock,
    private readonly catalog: Names & Pick<Catalog, "comingFence" | "keySearches" | "mayHaveExpired" | "deletedAtMs">,
    private readonly lookup: Lookup,
    private readonly appender: Pick<Appender, "storeHost">,
  ) {}

  /** For a message that is named by its place. Undefined if there is none, as after it has expired. */
  at(physicalOffset: number, topicHint: string | undefined, retryTopic: string): Fate | undefined {
    const { lookup } = this;
    const topic = topicHint === undefined ? undefined : (this.knownOf(readingsOf(topicHint, retryTopic)) ?? topicHint);
    if (lookup.isRemovedAt(physicalOffset, topic)) return REMOVED;
    const record = lookup.soundRecordAt(physicalOffset);
    return record && isAlive(record, this.catalog) ? this.fateOf(record) : undefined;
  }

  /** For a message that is sent whole to a retry topic. */
  ofResent({ topic: retryTopic, properties, body }: EncodedMessage): Fate {
    const hint = findProperty(properties, PROPERTY.retryTopic);
    if (!isValidTopicName(hint)) return unfound(undefined);
    const topics = readingsOf(hint, retryTopic);
    if (topics.some((topic) => this.catalog.comingFence(topic, "copies") > 0)) return UNDECIDED;
    if (this.catalog.keySearches.matching(topics, () => indexKeysOf(properties)).length > 0) return UNDECIDED;
    // It is an offset message id if the original had no unique key or has been retried before, and else that key.
    const originId = findProperty(properties, PROPERTY.originMessageId) ?? "";
    const uniqueKey = findProperty(properties, PROPERTY.uniqueKey);
    const isPlace = originId !== uniqueKey && OFFSET_MESSAGE_ID.test(originId);
    return (
      this.byKey(uniqueKey ?? originId, topics, retryTopic) ??
      this.byErasedId([uniqueKey ?? "", originId], topics, body) ??
      (isPlace ? this.byFirstPlace(originId.toUpperCase(), topics) : undefined) ??
      this.byHistory(topics)
    );
  }

  /** An earlier retry vouches for the message too, since it outlives an original that expires. */
  private byKey(key: string, topics: string[], retryTopic: string): Fate | undefined {
    for (const topic of [...topics, retryTopic]) {
      const [found] = this.lookup.messagesByKey({ topic, key, max: 1 });
      const record = found && this.lookup.soundRecordAt(found.physicalOffset);
      if (record && this.isOf(record, topics)) return this.fateOf(record);
    }
    return undefined;
  }

  /** Nothing is left in the log of a message that was erased by key, and the key itself is kept nowhere. */
  private byErasedId(ids: string[], topics: string[], body: Uint8Array): Fate | undefined {
    const { ledger } = this.catalog;
    const searched = topics.filter((topic) => ledger.of(topic).keyCutOff !== undefined);
    const digests = searched.flatMap((topic) => ids.flatMap((id) => possibleIdDigests(topic, id, body)));
    return digests.some((digest) => ledger.keyErasures.hasId(digest)) ? REMOVED : undefined;
  }

  private byFirstPlace(msgId: string, topics: string[]): Fate | undefined {
    const { catalog } = this;
    const { host, physicalOffset } = parseMessageId(msgId);
    const record = this.lookup.soundRecordAt(physicalOffset);
    const isThere = record !== undefined && !record.isErased && messageId(record.storeHost, physicalOffset) === msgId;
    // A message that was read from a retry or dead-letter topic has the id of its original, which is of another.
    if (isThere && (this.isOf(record, topics) || isGroupTopic(topics[0]!))) return this.fateOf(record);
    const topic = this.knownOf(topics);
    if (topic === undefined || (!isThere && host.text !== this.appender.storeHost.text)) return undefined;
    if (physicalOffset >= catalog.ledger.of(topic).copies) return unfound(topic);
    if (!isThere) return REMOVED;
    // It was forwarded from the topic that has this place, and nothing tells when.
    return this.lookup.hasMessagesSince(topic, catalog.ledger.of(topic).copies) ? unfound(topic) : undefined;
  }

  private byHistory(topics: string[]): Fate {
    const topic = this.knownOf(topics);
    const otherwise = topic !== undefined && this.isLatelyRemoved(topic) ? REMOVED : unfound(topic);
    const isPlain = otherwise !== REMOVED && topic === topics[0];
    return isPlain || (topic === undefined && topics.length === 1)
      ? otherwise
      : { kind: "not-here", topics, otherwise };
  }

  /** True if a message of this topic that is not there can only have been deleted or purged. */
  private isLatelyRemoved(topic: string): boolean {
    const { catalog } = this;
    const lastRemoval = catalog.ledger.history.findLast((entry) => entry.topic === topic && entry.kind !== "erase-key");
    const removedAtMs = lastRemoval?.timeMs ?? catalog.deletedAtMs(topic);
    if (removedAtMs === undefined) return false;
    if (!catalog.topicConfigs.configs.has(topic)) return true;
    return !catalog.mayHaveExpired(topic) && this.clock.nowMs() - removedAtMs <= LONGEST_CONSUMPTION_MS;
  }

  private fateOf(record: RecordCursor): Fate {
    if (isRemoved(record, this.catalog)) return REMOVED;
    if (isBeingRemoved(record, this.catalog)) return UNDECIDED;
    return { kind: "live", origin: this.topicOf(record), isFound: true };
  }

  private topicOf(record: RecordCursor): string {
    const { parkedFor, copyOf } = originOf(record, this.catalog);
    return copyOf ?? parkedFor ?? record.topic;
  }

  private isOf(record: RecordCursor, topics: string[]): boolean {
    return topics.includes(record.topic) || topics.includes(this.topicOf(record));
  }

  private knownOf(topics: string[]): string | undefined {
    const { catalog } = this;
    return topics.find((topic) => catalog.topicConfigs.configs.has(topic) || catalog.deletedAtMs(topic) !== undefined);
  }
}
