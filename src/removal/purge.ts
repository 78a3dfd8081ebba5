import type { DeleteOptions, DeleteResult, PurgeResult } from "../api/index.js";
import { highestFence, type JournalEntry, systemTopicRefusal, topicNotFound } from "../catalog/index.js";
import { checkTopicName, queueCount } from "../format/index.js";
import type { Core } from "../store/core.js";
import { sizeOfTopic } from "./clean-unused-topic.js";
import type { Trimmer } from "./dead-files.js";
import type { Deletion } from "./delete-topic.js";
import type { Eraser } from "./erasure/eraser.js";
import { callerOf, checkRemoval, whenReclaimed, withComingFence } from "./removal.js";

/** Removing messages, or their bytes, from under a name that stays in use. */
export class Purge {
  constructor(
    private readonly core: Core,
    private readonly services: { deletion: Deletion; eraser: Eraser; trimmer: Trimmer },
  ) {}

  /** A fence like a deletion's. The topic stays open throughout, and its queues keep their numbering. */
  purgeTopic(topic: string, options: DeleteOptions): Promise<PurgeResult> {
    const { core } = this;
    const { eraser, trimmer } = this.services;
    checkRemoval(core, [topic], options, "purge");
    const startMs = core.clock.monotonicMs();
    return core.changes.run(async () => {
      checkRemoval(core, [topic], options, "purge");
      const config = core.topicConfigs.configs.get(topic);
      if (config === undefined) throw topicNotFound(topic);
      const fence = core.log.endOffset;
      const { messages, bytes } = sizeOfTopic(core, topic);
      const details = {
        timeMs: core.clock.nowMs(),
        caller: callerOf(options),
        queues: queueCount(config),
        messages,
        bytes,
      };
      const entries: JournalEntry[] = [{ kind: "purge", topic, fence, ...details }];
      if (options.erase) entries.push({ kind: "erase", topic });

      await withComingFence(core, entries, async () => {
        await core.flusher.sync();
        await core.journal.commit(entries, () => core.log.queuesOf(topic).forEach((queue) => queue.dropBelow(fence)));
      });
      core.topics.announce("purged", [topic]);
      core.logger.info({ topic, fence, ...details, erase: options.erase ?? false }, "Purged a topic");
      const files = trimmer.trim([topic]).then((unlink) => ({ unmap: 0, unlink }));
      if (options.erase) eraser.start();
      const reclaimed = whenReclaimed(core, files, options.erase ? eraser.whenErased(topic) : undefined, startMs);
      return { topic, messages, bytes, reclaimed };
    });
  }

  eraseDeleted(topic: string): Promise<Pick<DeleteResult, "topic" | "existed" | "reclaimed">> {
    const { core } = this;
    const { deletion, eraser } = this.services;
    checkTopicName(topic);
    if (core.topics.isSystem(topic)) throw systemTopicRefusal(topic, "erase");
    const startMs = core.clock.monotonicMs();
    return core.changes.run(async () => {
      const isInUse = core.topicConfigs.configs.has(topic);
      if (!isInUse) await deletion.clearNames([topic]);
      const known = core.ledger.of(topic);
      const wasRemoved = core.ledger.history.some((entry) => entry.topic === topic);
      const existed = wasRemoved || (highestFence(known) > 0 && (!isInUse || known.records > known.reset));

      // Java's deletions leave no fence, so a name that is not in use gets one now.
      const entries: JournalEntry[] = isInUse ? [] : [{ kind: "bury", topic, fence: core.log.endOffset }];
      entries.push({ kind: "erase", topic });
      await withComingFence(core, entries, async () => {
        await core.flusher.sync();
        await core.journal.commit(entries);
      });
      eraser.start();
      return {
        topic,
        existed,
        reclaimed: whenReclaimed(core, Promise.resolve(undefined), eraser.whenErased(topic), startMs),
      };
    });
  }
}
