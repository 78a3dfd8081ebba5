import type { RepairReport } from "../api/index.js";
import type { JournalEntry } from "../catalog/index.js";
import { LAYOUT } from "../format/index.js";
import type { Inspection } from "../inspection/index.js";
import { patchLog } from "../log/index.js";
import { systemDisk, toStoreError } from "../os/index.js";
import { openRooms } from "./open-store.js";
import type { RepairOptions, StoreOptions } from "./options.js";
import { resolveSettings } from "./settings.js";
import { openAndInspect, storeOptionsOf } from "./verify.js";

/** Mends what `verifyStore` finds, in a store that nothing else has open, and keeps a copy of whatever it cuts. */
export async function repairStore(options: RepairOptions): Promise<RepairReport> {
  const storeOptions = storeOptionsOf(options);
  const inspection = await openAndInspect(options);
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
  const { lifecycle, recovery } = await openRooms(storeOptions, {
    acceptJournalLoss: true,
    rebuild: needsRebuild(kinds),
  });
  try {
    const { env, log, catalog, eraser } = lifecycle.rooms;
    for (const table of recovery.tableLoads.keys()) if (kinds.has("table")) table.markChanged();
    await lifecycle.reclaimed();
    const noteLoss = (belowOffset: number): Promise<void> =>
      catalog.storeId.noteLoss({ kind: "blanked", seq: catalog.ledger.seq, belowOffset });
    if (kinds.has("log")) await patchLog(env, log, noteLoss);
    // What was set aside may hold bytes of a topic whose erasure had to pass over them.
    const erased = catalog.ledger
      .namesWhere((topic) => topic.erasedSeq > 0)
      .map((topic): JournalEntry => ({ kind: "erase", topic }));
    if (kinds.has("log")) await catalog.line.run(() => catalog.commit(erased));
    eraser.start();
    await lifecycle.reclaimed();
    await lifecycle.close();
  } catch (error) {
    await lifecycle.abandon();
    throw toStoreError(error, root);
  }
  const savedFiles = listSalvage().filter((path) => !savedEarlier.has(path));
  return { before, actions, savedFiles, after: (await openAndInspect(options)).report };
}

/** With fences lost, the queues are what is left to tell where each topic's messages begin. A rebuild would end that. */
async function fenceByQueues(options: StoreOptions): Promise<void> {
  const { lifecycle } = await openRooms(options, { acceptJournalLoss: true });
  const { env, log, catalog } = lifecycle.rooms;
  try {
    await env.health.change(async () => {
      const entries = [...catalog.topicConfigs.configs.keys()].flatMap((topic): JournalEntry[] => {
        const queues = log.queuesOf(topic).filter((queue) => !queue.isEmpty);
        const fence = queues.reduce((first, queue) => Math.min(first, queue.firstRecordOffset), log.endOffset);
        return catalog.topics.isSystem(topic) ? [] : [{ kind: "expire", topic, fence }];
      });
      await catalog.line.run(() => catalog.commit(entries));
    });
  } finally {
    await lifecycle.close();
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
