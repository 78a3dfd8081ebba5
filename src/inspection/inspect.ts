import { checkObject, type VerifyReport } from "../api/index.js";
import { readIntent } from "../log/index.js";
import { toStoreError } from "../os/index.js";
import type { InspectOptions } from "../store/inspection-types.js";
import { type OpenedEngine, openEngine } from "../store/open-engine.js";
import type { StoreOptions } from "../store/options.js";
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

export function storeOptionsOf(options: InspectOptions): StoreOptions {
  checkObject(options, "The options", ["dir", "mapper", "logger", "disk", "clock", "onProgress", "dryRun"]);
  const { dir, mapper, logger, disk, clock } = options;
  return { dir, mapper, logger, disk, clock, create: false, background: false };
}

/** Reads every record, entry and table, and changes nothing. */
export async function inspect(options: InspectOptions): Promise<Inspection> {
  const opened = await openEngine({ ...storeOptionsOf(options), readOnly: true }, { acceptJournalLoss: true });
  const { log, settings } = opened.engine.core;
  try {
    const faults = new FaultList(settings.root);
    checkSmallFiles(opened, faults);
    const { records, damagedBytes } = await checkLog(opened, faults, options.onProgress);
    checkLogFiles(opened, faults);
    const size = { records, logBytes: log.endOffset - log.minOffset, queues: [...log.allQueues()].length };
    const report = { ok: faults.count === 0, faults: faults.faults, faultCount: faults.count, ...size };
    return { report, kinds: faults.kinds, damagedBytes, isJournalLost: opened.evidence.journal.lostSeq !== undefined };
  } catch (error) {
    throw toStoreError(error, settings.root);
  } finally {
    await opened.engine.close();
  }
}

function checkSmallFiles({ engine: { core }, recovery, evidence }: OpenedEngine, faults: FaultList): void {
  for (const [table, { source, damaged }] of recovery.tableLoads) {
    for (const { path, problem } of damaged) faults.add("table", path, 0, `The table cannot be read: ${problem}`);
    const isMissed = source === "backup" || (table === core.topicConfigs && evidence.state !== undefined);
    if (source !== "main" && isMissed) faults.addOncePerFile("table", table.path, 0, "The file is missing.");
  }
  for (const path of evidence.damagedStateFiles) faults.add("table", path, 0, "The checkpoint fails its checksum.");
  const { damaged, lostSeq } = evidence.journal;
  for (const { path, offset } of damaged) faults.add("journal", path, offset, "A line is torn, or fails its checksum.");
  if (lostSeq !== undefined)
    faults.add("journal", core.paths.journal, 0, `Change ${lostSeq} is in neither copy of the journal.`);
  for (const { name, header } of recovery.report.takenOver ? [] : (evidence.state?.index ?? [])) {
    if (header.lastPhysicalOffset < core.log.minOffset || core.index.hasWholeFile(name)) continue;
    faults.add("index", `${core.index.directory}/${name}`, 0, "The file is missing or has the wrong length.");
  }
}

async function checkLog(
  { engine: { core }, recovery }: OpenedEngine,
  faults: FaultList,
  onProgress: InspectOptions["onProgress"],
): Promise<{ records: number; damagedBytes: number }> {
  const { log, clock } = core;
  const queues = new QueueCheck(core, faults);
  const index = new IndexCheck(core, faults, recovery.report.lastStop === "clean");
  const totals = { records: 0, damagedBytes: 0 };
  const onDamage = (physicalOffset: number, bytes: number): void => {
    // An erasure leaves records torn for a moment, or until the next start.
    const erasing = readIntent(core)?.records ?? [];
    if (
      erasing.some(
        (record) =>
          physicalOffset >= record.physicalOffset && physicalOffset < record.physicalOffset + record.sizeBytes,
      )
    )
      return;
    totals.damagedBytes += bytes;
    const problem = `${bytes} bytes from log offset ${physicalOffset} hold no sound record.`;
    faults.add("log", log.files.pathOf(physicalOffset), physicalOffset - log.files.baseOf(physicalOffset), problem);
  };

  const totalBytes = log.endOffset - log.minOffset;
  const scanner = log.scan(log.minOffset);
  for (let reportAt = log.minOffset; scanner.nextBelow(log.endOffset, onDamage); totals.records++) {
    const { record, recordOffset } = scanner;
    if (queues.isExpected(record)) {
      // Recovery writes the entries of the unsynced tail again, so there a missing one is no fault.
      if (recordOffset < recovery.queuesSyncedEnd) queues.check(record);
      index.check(record);
    }
    if (recordOffset < reportAt) continue;
    reportAt = recordOffset + PROGRESS_BYTES;
    onProgress?.({ doneBytes: recordOffset - log.minOffset, totalBytes });
    await clock.nextTurn();
  }
  index.finish();
  onProgress?.({ doneBytes: totalBytes, totalBytes });
  if (recovery.whyRebuilt !== undefined && !faults.kinds.has("queue")) {
    faults.add("queue", core.paths.queues, 0, `The queues need a rebuild, because ${recovery.whyRebuilt}.`);
  }
  return totals;
}

function checkLogFiles({ engine: { core }, recovery }: OpenedEngine, faults: FaultList): void {
  const { log, disk } = core;
  const { files, endOffset } = log;
  const addAt = (kind: "log" | "torn-tail", physicalOffset: number, problem: string): void =>
    faults.add(kind, files.pathOf(physicalOffset), physicalOffset - files.baseOf(physicalOffset), problem);
  for (const base of files.list().filter((each) => each >= log.minOffset && each < endOffset)) {
    const sizeBytes = disk.stat(files.pathOf(base))?.sizeBytes ?? files.fileSizeBytes;
    if (sizeBytes < files.fileSizeBytes)
      addAt("log", base + sizeBytes, `The file has ${sizeBytes} bytes instead of ${files.fileSizeBytes}.`);
  }
  // Beside a running writer, what looked torn was a record being written.
  if (log.scan(endOffset).next()) return;
  const { tornTail } = recovery.report;
  if (recovery.lostEndBytes > 0)
    addAt("log", endOffset, `The last ${recovery.lostEndBytes} bytes that were synced hold no sound record.`);
  else if (tornTail)
    addAt("torn-tail", tornTail.physicalOffset, `${tornTail.bytes} bytes lie beyond the last whole record.`);
}
