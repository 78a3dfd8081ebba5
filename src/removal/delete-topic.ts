import type { DataVersionValue, DeleteOptions, DeleteTopicOptions } from "../api/index.js";
import type { Catalog, Removal } from "../catalog/index.js";
import { queueCount } from "../format/index.js";
import type { Environment, ReclaimTimings } from "../log/index.js";
import type { MessageReader } from "../messages/index.js";
import { allFinished } from "../os/index.js";
import type { UnusedTopicCleaner } from "./clean-unused-topic.js";
import { callerOf, erasureOf } from "./common.js";
import type { Eraser } from "./erasure/eraser.js";

export interface Deleted {
  /** By name. A name under which nothing was left has none. */
  removals: Map<string, Omit<Removal, "fence">>;
  dataVersions: Map<string, DataVersionValue>;
  /** By name, when its queue files are gone. */
  destroyed: Map<string, Promise<ReclaimTimings>>;
  /** On the monotonic clock. */
  committedMs: number;
}

/** The steps of a deletion. docs/deletion.md tells why they come in this order. */
export class TopicDeleter {
  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "logger">,
    private readonly catalog: Pick<Catalog, "commit" | "topics" | "topicConfigs" | "ledger">,
    private readonly reader: Pick<MessageReader, "sizeOfTopic">,
    private readonly cleaner: Pick<UnusedTopicCleaner, "cleanUnusedTopic" | "finishFor">,
    private readonly eraser: Pick<Eraser, "start">,
  ) {}

  /** Deletes these topics as one, each with its own options. It runs in the catalog's line, and they are closed. */
  async deleteTopic(topics: ReadonlyMap<string, DeleteTopicOptions>): Promise<Deleted> {
    const { catalog, cleaner, eraser } = this;
    const timeMs = this.env.clock.nowMs();
    const removals = this.describe(topics, timeMs);
    const names = [...removals.keys()];
    // A name that has nothing left to delete can still have old bytes in the log. With a grace time, another broker
    // may be hiding the topic, and a restore there needs the copies here.
    const erasures = [...topics].flatMap(([name, { erase, graceMs }]) =>
      erase ? erasureOf(name, { isInUse: removals.has(name), isInUseElsewhere: Boolean(graceMs) }) : [],
    );

    // The commit point. Invariant: the deletion is on disk before any config or queue file goes. Recovery rebuilds
    // queues from the CommitLog, so in the other order a crash would bring the topic back.
    const committing = catalog.commit([...removals.values(), ...erasures]);
    await allFinished([committing, catalog.topicConfigs.draftDeletion(names, timeMs)]);
    const committedMs = this.noteCommitted(removals);

    const dataVersions = catalog.topicConfigs.deleteTopicConfig(names, timeMs);
    const cleaning = cleaner.cleanUnusedTopic();
    // A broker tells its name servers while the renames are synced.
    catalog.topics.announce("deleted", names);
    const destroyed = await cleaning;

    eraser.start();
    return { removals, dataVersions, destroyed, committedMs };
  }

  /** Makes sure that nothing of an earlier topic is left under these names. It runs in the catalog's line. */
  async clearNames(names: readonly string[]): Promise<void> {
    const leftovers = names.filter((name) => this.reader.sizeOfTopic(name).queues > 0);
    if (leftovers.length > 0) await this.deleteTopic(new Map(leftovers.map((name) => [name, { caller: "create" }])));
    await this.cleaner.finishFor(names);
  }

  private describe(topics: ReadonlyMap<string, DeleteOptions>, timeMs: number): Deleted["removals"] {
    const { topicConfigs, ledger } = this.catalog;
    const removals: Deleted["removals"] = new Map();
    for (const [topic, options] of topics) {
      const config = topicConfigs.configs.get(topic);
      const size = this.reader.sizeOfTopic(topic);
      // A creation that failed may have left a config on the disk.
      const mayBeInFile =
        ledger.of(topic).created !== undefined || (topicConfigs.isChanged && ledger.of(topic).resetSeq > 0);
      if (!config && size.queues === 0 && !mayBeInFile && !ledger.hidden.has(topic)) continue;
      removals.set(topic, {
        kind: config ? "delete" : "sweep",
        topic,
        timeMs,
        caller: callerOf(options),
        ...size,
        queues: config ? queueCount(config) : size.queues,
      });
    }
    return removals;
  }

  private noteCommitted(removals: Deleted["removals"]): number {
    const { disk, clock, logger } = this.env;
    disk.reached?.("committed");
    for (const removal of removals.values()) {
      logger.info({ ...removal, fence: this.catalog.ledger.of(removal.topic).reset }, "Deleted a topic");
    }
    return clock.monotonicMs();
  }
}
