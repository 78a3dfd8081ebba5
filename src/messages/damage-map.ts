import { relative } from "node:path";
import type { Catalog } from "../catalog/index.js";
import type { CommitLog, ConsumeQueue, Environment } from "../log/index.js";

export interface Place {
  physicalOffset: number;
  sizeBytes: number;
}

interface QueueDamage {
  /** Where the records of damaged entries really are. */
  found: Map<number, Place>;
  /** Ranges of queue offsets whose records are in no sound part of the log. */
  lost: [from: number, to: number][];
}

const MAX_REMEMBERED = 65_536;

/**
 * When an entry and the log disagree, either may be the damaged one. The log is the truth, so it is searched, and the
 * outcome is remembered until `store repair` rebuilds the queue.
 */
export class DamageMap {
  private readonly byQueue = new WeakMap<ConsumeQueue, QueueDamage>();

  constructor(
    private readonly env: Pick<Environment, "logger" | "paths" | "readOnly" | "health">,
    private readonly log: Pick<CommitLog, "files" | "scan" | "spans">,
    private readonly catalog: Pick<Catalog, "floorOf">,
  ) {}

  /** Undefined for a queue in which nothing is known to be wrong. */
  knownIn(queue: ConsumeQueue): ((queueOffset: number) => Place | "lost" | undefined) | undefined {
    const damage = this.byQueue.get(queue);
    return damage && ((queueOffset) => lookUp(damage, queueOffset));
  }

  search(queue: ConsumeQueue, queueOffset: number): Place | "lost" {
    let damage = this.byQueue.get(queue);
    if (damage === undefined || damage.found.size + damage.lost.length > MAX_REMEMBERED) {
      this.byQueue.set(queue, (damage = { found: new Map<number, Place>(), lost: [] }));
    }
    const known = lookUp(damage, queueOffset);
    if (known === "lost") return known;
    // A record that was found before, and fails now, has been damaged since.
    if (known !== undefined) damage.found.delete(queueOffset);
    const next = known === undefined ? this.findFrom(queue, queueOffset, damage) : undefined;
    if (this.env.readOnly) this.checkStillThere(queue, queueOffset);
    if (next?.queueOffset === queueOffset) damage.found.set(queueOffset, next);
    else damage.lost.push([queueOffset, next?.queueOffset ?? (known ? queueOffset + 1 : queue.nextOffset)]);

    const outcome = lookUp(damage, queueOffset)!;
    const { logger, paths } = this.env;
    const { physicalOffset, sizeBytes } = queue.entries.load(queueOffset);
    // The entry was right, and the record is sound now: another process was erasing it.
    if (outcome !== "lost" && outcome.physicalOffset === physicalOffset && outcome.sizeBytes === sizeBytes)
      return outcome;
    const fields = { topic: queue.topic, queueId: queue.queueId, queueOffset, physicalOffset };
    if (outcome !== "lost") logger.error(fields, "A queue entry is damaged. Its message is safe. Run store repair");
    else {
      const file = relative(paths.root, this.log.files.pathOf(Math.max(0, physicalOffset)));
      logger.error({ ...fields, file }, "A record is damaged and is passed over. Run store verify");
    }
    return outcome;
  }

  /** The writer may have removed the message since this read began. Then it is no damage, and the read starts again. */
  private checkStillThere(queue: ConsumeQueue, queueOffset: number): void {
    const isRemoved = (): boolean =>
      queue.isDetached || queueOffset < queue.offsetFrom(this.catalog.floorOf(queue.topic));
    if (this.env.health.look(isRemoved))
      throw Object.assign(new Error("The writer is removing it"), { code: "ENOENT" });
  }

  /** The queue's first sound record with this offset or a later one. */
  private findFrom(
    queue: ConsumeQueue,
    queueOffset: number,
    damage: QueueDamage,
  ): (Place & { queueOffset: number }) | undefined {
    const floor = Math.max(this.catalog.floorOf(queue.topic), queue.firstRecordOffset);
    const scanner = this.log.scan(floor);
    const isOfQueue = (): boolean => scanner.record.queueId === queue.queueId && scanner.record.hasTopic(queue.topic);

    for (let earlier = queueOffset - 1; earlier >= queue.minOffset; earlier--) {
      const place = lookUp(damage, earlier) ?? queue.entries.load(earlier);
      if (place === "lost" || place.physicalOffset < floor || !this.log.spans(place.physicalOffset, 0)) continue;
      if (!scanner.isRecordAt(place.physicalOffset) || !isOfQueue() || scanner.record.queueOffset !== earlier) continue;
      scanner.seek(place.physicalOffset);
      break;
    }
    while (scanner.nextBelow(queue.lastRecordOffset + 1)) {
      const { record, recordOffset } = scanner;
      if (!isOfQueue() || !record.belongsInQueue || record.queueOffset < queueOffset) continue;
      if (record.queueOffset >= queue.nextOffset) continue;
      return { queueOffset: record.queueOffset, physicalOffset: recordOffset, sizeBytes: record.sizeBytes };
    }
    return undefined;
  }
}

function lookUp({ found, lost }: QueueDamage, queueOffset: number): Place | "lost" | undefined {
  return (
    found.get(queueOffset) ?? (lost.some(([from, to]) => queueOffset >= from && queueOffset < to) ? "lost" : undefined)
  );
}
