import type { DeleteOptions, EraseResult, PurgeResult } from "../api/index.js";
import { type Catalog, type Change, highestFence, topicInGrace, topicNotFound } from "../catalog/index.js";
import { queueCount } from "../format/index.js";
import type { CommitLog, Environment } from "../log/index.js";
import type { MessageReader } from "../messages/index.js";
import { callerOf, checkRemovable, erasureOf, whenReclaimed } from "./common.js";
import type { Compactor } from "./compaction/compactor.js";
import type { DeadFileRemover } from "./dead-files.js";
import type { TopicDeleter } from "./delete-topic.js";
import type { Eraser } from "./erasure/eraser.js";

/** For a call that was made earlier. It takes only what lies `below` a place in the log, unless `check` throws. */
interface Late {
  below: number;
  check?: () => void;
}

/** Removes messages, or their bytes, from under a name that stays in use. */
export class Purger {
  constructor(
    private readonly env: Pick<Environment, "clock" | "logger">,
    private readonly log: Pick<CommitLog, "endOffset">,
    private readonly catalog: Pick<Catalog, "commit" | "line" | "topics" | "topicConfigs" | "ledger">,
    private readonly reader: Pick<MessageReader, "sizeOfTopic">,
    private readonly deleter: Pick<TopicDeleter, "clearNames">,
    private readonly deadFiles: Pick<DeadFileRemover, "trimQueuesOf">,
    private readonly eraser: Pick<Eraser, "start" | "whenErased">,
    private readonly compactor: Pick<Compactor, "request">,
  ) {}

  /** A fence like a deletion's. The topic stays open throughout, and its queues keep their numbering. */
  purgeTopic(topic: string, options: DeleteOptions, late?: Late): Promise<PurgeResult> {
    const { catalog, eraser } = this;
    const { clock, logger } = this.env;
    const { erase = false } = options;
    checkRemovable(catalog, [topic], "purge");
    const startMs = clock.monotonicMs();
    return catalog.line.run(async () => {
      checkRemovable(catalog, [topic], "purge");
      late?.check?.();
      const config = catalog.topicConfigs.configs.get(topic);
      if (config === undefined || catalog.ledger.hidden.has(topic)) throw topicNotFound(topic);
      const size = { ...this.reader.sizeOfTopic(topic, late?.below), queues: queueCount(config) };
      const details = { topic, timeMs: clock.nowMs(), caller: callerOf(options), ...size };

      await catalog.commit(
        this.limited([{ kind: "purge", ...details }, ...(erase ? erasureOf(topic, { isInUse: true }) : [])], late),
      );

      const files = this.deadFiles.trimQueuesOf([topic]).then((unlink) => ({ unmap: 0, unlink }));
      logger.info({ ...details, fence: catalog.ledger.of(topic).records, erase }, "Purged a topic");
      eraser.start();
      const reclaimed = whenReclaimed(
        clock,
        this.compactor,
        files,
        erase ? eraser.whenErased(topic) : undefined,
        startMs,
      );
      return { topic, messages: size.messages, bytes: size.bytes, reclaimed };
    });
  }

  eraseDeleted(topic: string, late?: Late, isInUseElsewhere = false): Promise<EraseResult> {
    const { catalog, eraser } = this;
    const { clock } = this.env;
    catalog.topics.checkOrdinary(topic, "erase");
    const startMs = clock.monotonicMs();
    return catalog.line.run(async () => {
      // Its bytes would stay, and the caller would take them for erased.
      if (catalog.ledger.hidden.has(topic)) throw topicInGrace(topic);
      const isInUse = catalog.topicConfigs.configs.has(topic);
      if (!isInUse) await this.deleter.clearNames([topic]);
      const known = catalog.ledger.of(topic);
      const wasRemoved = catalog.ledger.history.some((entry) => entry.topic === topic);
      const existed = wasRemoved || (highestFence(known) > 0 && (!isInUse || known.records > known.reset));

      await catalog.commit(this.limited(erasureOf(topic, { isInUse, isInUseElsewhere }), late));

      eraser.start();
      const reclaimed = whenReclaimed(
        clock,
        this.compactor,
        Promise.resolve(undefined),
        eraser.whenErased(topic),
        startMs,
      );
      return { topic, existed, reclaimed };
    });
  }

  private limited(changes: Change[], late: Late | undefined): Change[] {
    if (late === undefined || late.below >= this.log.endOffset) return changes;
    return changes.map((change) => (change.kind === "erase" ? change : { ...change, fence: late.below }));
  }
}
