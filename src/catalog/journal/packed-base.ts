// A store that has seen many names keeps the journal's base as compressed rows, so that the file and the start stay short.
import { deflateSync, inflateSync } from "node:zlib";
import type { KeyErasure } from "./key-erasures.js";
import type { LedgerSnapshot, Removal, TopicLedger } from "./ledger.js";

/** Up to this many names and removals the base stays plain JSON, which the first release can read. */
const MAX_PLAIN_ROWS = 10_000;

type Settings = Pick<
  TopicLedger,
  "created" | "protected" | "retentionMs" | "idleMs" | "idledMs" | "grace" | "restoredSeq" | "kept" | "keyCutOff"
>;
type Numbers = [number, number, number, number, number, number, number, number];
type TopicRow = [name: string, ...Numbers, deletedAtMs: number | null, settings: Settings];
type Counts = [number, number, number, number, number, number, searchedFrom?: number];
type HistoryRow = [Removal["kind"], topic: string, caller: string, ...Counts];
type Rows = [TopicRow[], HistoryRow[], keyErasures?: KeyErasure[] | null, archived?: number | null];

/** A ledger as it stands in a line: in one of the two forms, as of this change. */
export interface StoredLedger {
  seq: number;
  base?: LedgerSnapshot;
  packedBase?: string;
}

export function storedForm(base: LedgerSnapshot, maxPlainRows = MAX_PLAIN_ROWS): Omit<StoredLedger, "seq"> {
  const { topics, history, keyErasures, archived } = base;
  if (topics.length + history.length <= maxPlainRows) return { base };
  const rows: Rows = [topics.map(topicRow), history.map(historyRow), keyErasures ?? null, archived ?? null];
  return { packedBase: deflateSync(JSON.stringify(rows), { level: 1 }).toString("base64") };
}

export function snapshotOf({ base, packedBase }: Omit<StoredLedger, "seq">): LedgerSnapshot | undefined {
  if (!packedBase) return base;
  const json = inflateSync(Buffer.from(packedBase, "base64")).toString();
  const [topics, history, keyErasures, archived] = JSON.parse(json) as Rows;
  const rest = { keyErasures: keyErasures ?? undefined, archived: archived ?? undefined };
  return { topics: topics.map(topicOfRow), history: history.map(removalOfRow), ...rest };
}

/** The other fences are counted from `reset`, which they mostly equal. */
function topicRow([name, topic]: [string, TopicLedger]): TopicRow {
  const { reset, resetSeq, unfinishedSeq, eraseSeq, erasedSeq, deletedAtMs = null, created, retentionMs } = topic;
  const fences = [reset, topic.records - reset, topic.parked - reset, topic.copies - reset] as const;
  const settings = {
    created,
    protected: topic.protected,
    retentionMs,
    idleMs: topic.idleMs,
    idledMs: topic.idledMs,
    grace: topic.grace,
    restoredSeq: topic.restoredSeq,
    kept: topic.kept,
    keyCutOff: topic.keyCutOff,
  };
  return [name, ...fences, resetSeq, unfinishedSeq, eraseSeq, erasedSeq, deletedAtMs, settings];
}

function topicOfRow(row: TopicRow): [string, TopicLedger] {
  const [name, reset, records, parked, copies, resetSeq, unfinishedSeq, eraseSeq, erasedSeq, deletedAtMs] = row;
  const topic = {
    reset,
    records: reset + records,
    parked: reset + parked,
    copies: reset + copies,
    resetSeq,
    unfinishedSeq,
    eraseSeq,
    erasedSeq,
    deletedAtMs: deletedAtMs ?? undefined,
  };
  return [name, Object.assign(topic, row[10])];
}

function historyRow(removal: Removal & { seq: number }): HistoryRow {
  const { kind, topic, caller, seq, fence, timeMs, queues, messages, bytes, searchedFrom } = removal;
  const row: HistoryRow = [kind, topic, caller, seq, fence, timeMs, queues, messages, bytes];
  if (searchedFrom !== undefined) row.push(searchedFrom);
  return row;
}

function removalOfRow(row: HistoryRow): Removal & { seq: number } {
  const [kind, topic, caller, seq, fence, timeMs, queues, messages, bytes, searchedFrom] = row;
  return { kind, topic, caller, seq, fence, timeMs, queues, messages, bytes, searchedFrom };
}
