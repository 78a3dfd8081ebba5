import type { LimitFunction } from "p-limit";
import { type EraseByKeyOptions, type EraseByKeyResult, JettisonError } from "../../api/index.js";
import {
  type Catalog,
  type Change,
  ChangeLine,
  isJavaOnly,
  javaOnlyRefusal,
  type KeySearch,
} from "../../catalog/index.js";
import type { RecordCursor } from "../../format/index.js";
import type { CommitLog, Environment } from "../../log/index.js";
import { type Names, searchesFor } from "../../messages/index.js";
import { defer, type Deferred } from "../../os/index.js";
import { callerOf, checkRemovable, whenReclaimed } from "../common.js";
import type { Compactor } from "../compaction/compactor.js";
import type { Eraser } from "./eraser.js";
import { KeyFindings } from "./key-findings.js";
import { visitLog } from "./visit-log.js";

/** The journal keeps each erased record's place while the log has it, and is written and read in one piece. */
const MAX_REMEMBERED_RECORDS = 2_000_000;

interface Request extends KeySearch {
  caller: string;
  startMs: number;
  outcome: Deferred<EraseByKeyResult>;
}

/** Erases a topic's messages that have a key. It reads the log for them, so that a faulty index can hide none. */
export class KeyEraser {
  /** Calls that are made during a search share the next one. */
  private readonly searches = new ChangeLine();

  constructor(
    private readonly env: Pick<Environment, "clock" | "logger" | "health">,
    private readonly log: Pick<CommitLog, "files" | "scan" | "minOffset" | "keptFrom" | "endOffset">,
    private readonly catalog: Names & Pick<Catalog, "commit" | "line" | "topics" | "keySearches" | "raiseFormat">,
    private readonly eraser: Pick<Eraser, "start" | "whenErased">,
    private readonly compactor: Pick<Compactor, "request">,
    /** Held by whatever overwrites or replaces a log file. */
    private readonly rewrites: LimitFunction,
  ) {}

  /** The topic need not be here: in a cluster, a broker can have retries of another broker's messages. */
  eraseByKey(options: EraseByKeyOptions): Promise<EraseByKeyResult> {
    const { topic, key } = options;
    checkRemovable(this.catalog, [topic], "erase a key of");
    const config = this.catalog.topicConfigs.configs.get(topic);
    if (config !== undefined && isJavaOnly(config)) throw javaOnlyRefusal(topic);
    const outcome = defer<EraseByKeyResult>();
    const startMs = this.env.clock.monotonicMs();
    const request = { topic, key, cutOff: this.log.endOffset, caller: callerOf(options), startMs, outcome };
    // Invariant: no `await` lies between fixing the cut-off and holding back the copies.
    this.catalog.keySearches.add(request, outcome.promise);
    this.searches.join(this.erase, request, []);
    return outcome.promise;
  }

  private readonly erase = async (requests: Request[]): Promise<void> => {
    const { catalog } = this;
    const found = await this.search(requests);
    // The first release would serve the messages.
    await catalog.raiseFormat();
    await catalog.line.run(() => this.commit(this.admit(found)));
  };

  private async search(requests: Request[]): Promise<Map<Request, KeyFindings>> {
    const { log, catalog } = this;
    const { room } = this;
    const found = new Map(requests.map((request) => [request, new KeyFindings(request, catalog, log, room)]));
    const visit = (record: RecordCursor): void => {
      if (!record.isErased)
        for (const search of searchesFor(record, catalog)) found.get(search as Request)?.add(record);
    };
    const { cutOff } = requests.at(-1)!;
    const suspects = new Set<number>();
    // Invariant: files that have expired are read too. Until they are removed, a crash can bring them back.
    await visitLog(this.env, log, [0, cutOff], visit, (offset, bytes) => {
      for (let base = log.files.baseOf(offset); base < offset + bytes; base += log.files.fileSizeBytes)
        suspects.add(base);
    });
    // The erasure that follows reports what is damaged.
    const damageEnd = await this.endOfDamage([...suspects], cutOff);
    for (const findings of found.values()) findings.searchedFrom = Math.max(log.keptFrom, damageEnd);
    return found;
  }

  /**
   * A dead record that is being overwritten looks damaged too, and a restore drops all of the topic that lies below
   * damage. So these files are read again while nothing rewrites them.
   */
  private async endOfDamage(bases: number[], cutOff: number): Promise<number> {
    const { env, log } = this;
    let damageEnd = 0;
    const onDamage = (offset: number, bytes: number): void => void (damageEnd = offset + bytes);
    for (const base of bases.reverse()) {
      if (damageEnd > 0 || base < log.keptFrom) break;
      const end = Math.min(cutOff, base + log.files.fileSizeBytes);
      await this.rewrites(() => visitLog(env, log, [base, end], () => {}, onDamage));
    }
    return damageEnd;
  }

  /** How many more records the journal may remember. */
  private get room(): number {
    return MAX_REMEMBERED_RECORDS - this.catalog.ledger.keyErasures.countFrom(this.log.minOffset);
  }

  /** Refuses those that cannot be committed, and gives the rest. */
  private admit(found: Map<Request, KeyFindings>): Map<Request, KeyFindings> {
    const { catalog } = this;
    let { room } = this;
    const admitted = new Map<Request, KeyFindings>();
    for (const [request, findings] of found) {
      try {
        checkRemovable(catalog, [request.topic], "erase a key of");
        const { records, isWhole } = findings;
        if (records > room || !isWhole) throw tooMany(records, MAX_REMEMBERED_RECORDS - room);
        room -= records;
        admitted.set(request, findings);
      } catch (error) {
        request.outcome.reject(error);
      }
    }
    return admitted;
  }

  private async commit(found: Map<Request, KeyFindings>): Promise<void> {
    const { eraser } = this;
    const { clock, logger, health } = this.env;
    health.checkWritable();
    const changes = [...found].flatMap(
      ([{ topic, caller, cutOff }, { messages, bytes, erasure, searchedFrom }]): Change[] => {
        const queues = erasure.queues.filter(([holder]) => holder === topic).length;
        return [
          {
            kind: "erase-key",
            topic,
            fence: cutOff,
            timeMs: clock.nowMs(),
            caller,
            queues,
            messages,
            bytes,
            searchedFrom,
          },
          { kind: "erase-places", topic, erasure },
          { kind: "erase", topic },
        ];
      },
    );

    await this.catalog.commit(changes);

    eraser.start();
    for (const [{ topic, caller, startMs, outcome }, { messages, bytes, copies }] of found) {
      logger.info({ topic, caller, messages, bytes, copies }, "Erased a key");
      const reclaimed = whenReclaimed(
        clock,
        this.compactor,
        Promise.resolve(undefined),
        eraser.whenErased(topic),
        startMs,
      );
      outcome.resolve({ topic, messages, bytes, copies, reclaimed });
    }
  }
}

function tooMany(records: number, remembered: number): JettisonError {
  return new JettisonError(
    "UNSUPPORTED",
    `The key has ${records} records, and the log still has the places of ${remembered} that were erased by key. ` +
      `The limit is ${MAX_REMEMBERED_RECORDS} together. Purge the topic with erase, or let older log files expire.`,
  );
}
