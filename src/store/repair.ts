import { checkType, type RepairReport } from "../api/index.js";
import type { JournalEntry } from "../catalog/index.js";
import { LAYOUT } from "../format/index.js";
import { inspect, type Inspection, patchLog, storeOptionsOf } from "../inspection/index.js";
import { systemDisk, toStoreError } from "../os/index.js";
import type { RepairOptions } from "./inspection-types.js";
import { openEngine } from "./open-engine.js";
import type { StoreOptions } from "./options.js";
import { resolveSettings } from "./settings.js";

/** Mends what `verifyStore` finds, in a store that nothing else has open, and keeps a copy of whatever it cuts. */
export async function repairStore(options: RepairOptions): Promise<RepairReport> {
  const storeOptions = storeOptionsOf(options);
  checkType(options.dryRun, "dryRun", "boolean");
  const inspection = await inspect(options);
  const { report: before, kinds } = inspection;
  const actions = planActions(inspection);
  if (options.dryRun || before.ok)
    return { before, actions, savedFiles: [], after: options.dryRun ? undefined : before };

  const { root } = resolveSettings(storeOptions);
  const disk = options.disk ?? systemDisk(options.mapper);
  const listSalvage = (): string[] =>
    (disk.list(`${root}/${LAYOUT.salvage}`) ?? []).map(({ name }) => `${LAYOUT.salvage}/${name}`);
  const savedEarlier = new Set(listSalvage());
  if (inspection.isJournalLost) await fenceByQueues(storeOptions);
  const { engine, recovery } = await openEngine(storeOptions, {
    acceptJournalLoss: true,
    rebuild: needsRebuild(kinds),
  });
  try {
    const { core } = engine;
    for (const table of recovery.tableLoads.keys()) if (kinds.has("table")) table.markChanged();
    await engine.reclaimed();
    if (kinds.has("log")) await patchLog(core);
    // What was set aside may hold bytes of a topic whose erasure had to pass over them.
    const erased = core.ledger
      .namesWhere((topic) => topic.erasedSeq > 0)
      .map((topic): JournalEntry => ({ kind: "erase", topic }));
    if (erased.length > 0 && kinds.has("log")) await core.changes.run(() => core.journal.commit(erased));
    engine.eraser.start();
    await engine.reclaimed();
    await engine.close();
  } catch (error) {
    await engine.abandon();
    throw toStoreError(error, root);
  }
  const savedFiles = listSalvage().filter((path) => !savedEarlier.has(path));
  return { before, actions, savedFiles, after: (await inspect(options)).report };
}

/** With fences lost, the queues are what is left to tell where each topic's messages begin. A rebuild would end that. */
async function fenceByQueues(options: StoreOptions): Promise<void> {
  const { engine } = await openEngine(options, { acceptJournalLoss: true });
  try {
    await engine.change(async ({ core: { topics, log, changes, journal } }) => {
      const entries = topics.list().flatMap(({ config: { topicName: topic }, isSystem }): JournalEntry[] => {
        const queues = log.queuesOf(topic).filter((queue) => !queue.isEmpty);
        const fence = queues.reduce((first, queue) => Math.min(first, queue.firstRecordOffset), log.endOffset);
        return isSystem ? [] : [{ kind: "expire", topic, fence }];
      });
      await changes.run(() => journal.commit(entries));
    });
  } finally {
    await engine.close();
  }
}

function needsRebuild(kinds: Inspection["kinds"]): boolean {
  return kinds.has("queue") || kinds.has("index") || kinds.has("log");
}

function planActions({ kinds, damagedBytes, isJournalLost }: Inspection): string[] {
  const actions: string[] = [];
  if (kinds.has("torn-tail")) actions.push("Keep a copy of the torn tail, and cut it from the log.");
  if (kinds.has("log")) {
    const what = damagedBytes > 0 ? `${damagedBytes} damaged bytes of the log` : "what is damaged in the log";
    actions.push(`Keep a copy of ${what}, and blank it out. The messages that were there are lost.`);
  }
  if (needsRebuild(kinds)) actions.push("Rebuild the queues and the key index from the log. Offsets stay as they are.");
  if (kinds.has("table"))
    actions.push("Write the tables afresh: from their backups, or the topic table from the queues.");
  if (isJournalLost)
    actions.push("Go on without the journal's lost changes. Messages that they deleted or purged may return.");
  else if (kinds.has("journal")) actions.push("Write the journal afresh from its sound lines.");
  return actions;
}
