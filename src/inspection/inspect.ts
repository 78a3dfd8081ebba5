import type { RecoveryReport, VerifyReport } from "../api/index.js";
import type { Catalog, ConfigManager, JournalLoad, TableLoad } from "../catalog/index.js";
import type { CommitLog, Environment, KeyIndex, LoadedState } from "../log/index.js";
import { isAlive } from "../messages/index.js";
import { FaultList } from "./fault-list.js";
import { IndexCheck } from "./index-check.js";
import { QueueCheck } from "./queue-check.js";

const PROGRESS_BYTES = 4 * 1024 * 1024;

export interface Inspection {
  report: VerifyReport;
  kinds: FaultList["kinds"];
  damagedBytes: number;
  isJournalLost: boolean;
}

/** A store that was opened read-only, and what its recovery found on the way. */
export interface Inspected extends Pick<Environment, "disk" | "clock" | "paths"> {
  log: CommitLog;
  index: KeyIndex;
  catalog: Catalog;
  report: RecoveryReport;
  tableLoads: ReadonlyMap<ConfigManager, TableLoad>;
  evidence: { state: LoadedState | undefined; damagedStateFiles: string[]; journal: JournalLoad };
  queuesSyncedEnd: number;
  lostEndBytes: number;
  whyRebuilt?: string;
}

type OnProgress = ((progress: { doneBytes: number; totalBytes: number }) => void) | undefined;

/** Reads every record, entry and table, and changes nothing. */
export async function inspect(store: Inspected, onProgress: OnProgress): Promise<Inspection> {
  const { log, paths, evidence } = store;
  const faults = new FaultList(paths.root);
  checkSmallFiles(store, faults);
  const { records, damagedBytes } = await checkLog(store, faults, onProgress);
  checkLogFiles(store, faults);
  const size = { records, logBytes: log.endOffset - log.keptFrom, queues: log.allQueues().length };
  const report = { ok: faults.count === 0, faults: faults.faults, faultCount: faults.count, ...size };
  return { report, kinds: faults.kinds, damagedBytes, isJournalLost: evidence.journal.lostSeq !== undefined };
}

function checkSmallFiles(
  { paths, log, index, catalog, report, tableLoads, evidence }: Inspected,
  faults: FaultList,
): void {
  for (const [table, { source, damaged }] of tableLoads) {
    for (const { path, problem } of damaged) faults.add("table", path, 0, `The table cannot be read: ${problem}`);
    const isMissed = source === "backup" || (table === catalog.topicConfigs && evidence.state !== undefined);
    if (source !== "main" && isMissed) faults.addOncePerFile("table", table.path, 0, "The file is missing.");
  }
  for (const path of evidence.damagedStateFiles) faults.add("table", path, 0, "The checkpoint fails its checksum.");
  const { damaged, lostSeq } = evidence.journal;
  for (const { path, offset } of damaged) faults.add("journal", path, offset, "A line is torn, or fails its checksum.");
  if (lostSeq !== undefined)
    faults.add("journal", paths.journal, 0, `Change ${lostSeq} is in neither copy of the journal.`);
  for (const { name, header } of report.takenOver ? [] : (evidence.state?.index ?? [])) {
    if (header.lastPhysicalOffset < log.keptFrom || index.hasWholeFile(name)) continue;
    faults.add("index", `${index.directory}/${name}`, 0, "The file is missing or has the wrong length.");
  }
}

async function checkLog(
  { disk, clock, paths, log, index: keyIndex, catalog, report, queuesSyncedEnd, whyRebuilt }: Inspected,
  faults: FaultList,
  onProgress: OnProgress,
): Promise<{ records: number; damagedBytes: number }> {
  const queues = new QueueCheck(disk, log, catalog, faults);
  const index = new IndexCheck(disk, keyIndex, faults, report.lastStop === "clean");
  const totals = { records: 0, damagedBytes: 0 };
  const onDamage = (offset: number, bytes: number): void => {
    totals.damagedBytes += bytes;
    faults.addAt("log", log.files, offset, `${bytes} bytes from log offset ${offset} hold no sound record.`);
  };

  const totalBytes = log.endOffset - log.keptFrom;
  const scanner = log.scan(log.keptFrom);
  for (let reportAt = log.keptFrom; scanner.nextBelow(log.endOffset, onDamage); totals.records++) {
    const { record, recordOffset } = scanner;
    if (queues.isExpected(record)) {
      // Recovery writes the entries of the unsynced tail again, so there a missing one is no fault.
      const isDead = !isAlive(record, catalog);
      if (recordOffset < queuesSyncedEnd) queues.check(record, isDead);
      if (!isDead) index.check(record);
    }
    if (recordOffset < reportAt) continue;
    reportAt = recordOffset + PROGRESS_BYTES;
    onProgress?.({ doneBytes: recordOffset - log.keptFrom, totalBytes });
    await clock.nextTurn();
  }
  index.finish();
  onProgress?.({ doneBytes: totalBytes, totalBytes });
  if (whyRebuilt !== undefined && !faults.kinds.has("queue")) {
    faults.add("queue", paths.queues, 0, `The queues need a rebuild, because ${whyRebuilt}.`);
  }
  return totals;
}

function checkLogFiles({ disk, log, report, lostEndBytes }: Inspected, faults: FaultList): void {
  const { files, endOffset } = log;
  const { fileSizeBytes } = files;
  for (const base of files.list().filter((each) => each >= log.keptFrom && each < endOffset)) {
    const sizeBytes = disk.stat(files.pathOf(base))?.sizeBytes ?? fileSizeBytes;
    const layout = sizeBytes < fileSizeBytes ? files.layoutOf(base) : undefined;
    if (layout?.isDamaged) faults.addAt("log", files, base, "The packed file's header or table is damaged.");
    if (layout === undefined && sizeBytes < fileSizeBytes)
      faults.addAt("log", files, base + sizeBytes, `The file has ${sizeBytes} bytes instead of ${fileSizeBytes}.`);
  }
  // Beside a running writer, what looked torn was a record being written.
  if (log.scan(endOffset).next()) return;
  if (lostEndBytes > 0)
    faults.addAt("log", files, endOffset, `The last ${lostEndBytes} bytes that were synced hold no sound record.`);
  else if (report.tornTail) {
    const { physicalOffset, bytes } = report.tornTail;
    faults.addAt("torn-tail", files, physicalOffset, `${bytes} bytes lie beyond the last whole record.`);
  }
}
