import type { StoreAudit } from "../../api/index.js";
import { type Catalog, type Fences, highestFence } from "../../catalog/index.js";
import type { RecordCursor } from "../../format/index.js";
import type { CommitLog, LogScanner } from "../../log/index.js";
import { type Names, ownersOf } from "../../messages/index.js";
import { erasedFor } from "../erasure/erased-for.js";

const EVERYTHING: Fences = { reset: Infinity, records: Infinity, parked: Infinity, copies: Infinity };

/** Tells which records count as what is left of one topic. */
export class AuditedTopic {
  readonly state: StoreAudit["topicState"];
  readonly fences: Fences;
  /** No hash of a dead message points beyond this place in the log. */
  readonly deadBelow: number;
  /** Something was removed under the name, or may have been, and no erasure has finished since. */
  readonly isUnerased: boolean;
  private readonly targets: ReadonlyMap<string, Fences>;

  /** With `isInUseElsewhere`, this store may have live retries of another broker's messages. */
  constructor(
    readonly name: string,
    isInUseElsewhere: boolean,
    private readonly catalog: Names & Pick<Catalog, "unfinishedDeletions">,
    private readonly log: Pick<CommitLog, "isPinned" | "keptFrom">,
  ) {
    const { ledger, topicConfigs, unfinishedDeletions } = catalog;
    const known = { ...ledger.of(name) };
    // A read-only store has the table as it was on opening, and the journal as it is now.
    const exists = known.created !== undefined || (topicConfigs.configs.has(name) && !unfinishedDeletions.has(name));
    const absence = known.deletedAtMs === undefined ? "unknown" : "deleted";
    this.state = known.grace ? "hidden" : exists ? "in-use" : absence;
    // RocketMQ's deletions leave no fence, so under a name that is not in use every record counts.
    const { parked, copies } = isInUseElsewhere && !known.grace ? known : EVERYTHING;
    this.fences = this.state === "in-use" ? known : { ...EVERYTHING, parked, copies };
    this.targets = new Map([[name, this.fences]]);
    const lacksFence = this.state === "unknown" && known.erasedSeq === 0 && !isInUseElsewhere;
    this.deadBelow = lacksFence || known.grace ? Infinity : highestFence(known);
    this.isUnerased = lacksFence || ledger.history.some(({ topic, seq }) => topic === name && seq > known.erasedSeq);
  }

  owns(record: RecordCursor): boolean {
    return !record.isErased && ownersOf(record, this.catalog).includes(this.name);
  }

  /** True for what an erasure of the topic would take, and for what the store's retention has yet to remove. */
  isLeft(record: RecordCursor): boolean {
    const { catalog, log, name, targets } = this;
    if (!this.owns(record)) return false;
    // A copy can also die with its retry topic. It then belongs in that topic's audit.
    return erasedFor(record, targets, catalog, log) === name || record.physicalOffset < log.keptFrom;
  }

  kindOf(record: RecordCursor): "messages" | "copies" {
    return record.hasTopic(this.name) ? "messages" : "copies";
  }

  /**
   * Whose hash it is that points to this place. Without the record, nobody can tell. But files expire all the time and
   * leave their hashes, so those are in doubt only until the topic has been erased.
   */
  judgeHash(physicalOffset: number, scanner: LogScanner): "left" | "doubt" | undefined {
    if (physicalOffset >= this.deadBelow) return undefined;
    if (physicalOffset < this.log.keptFrom) return this.isUnerased ? "doubt" : undefined;
    if (!scanner.isRecordAt(physicalOffset) || scanner.record.isErased) return "doubt";
    return this.isLeft(scanner.record) ? "left" : undefined;
  }
}
