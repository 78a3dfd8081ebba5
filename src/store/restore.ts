import { resolve } from "node:path";
import { JettisonError, quote, optionsOf, parseWith, type RemovalsReport, type RestoreReport } from "../api/index.js";
import {
  checkFiles,
  layOutStore,
  planRestore,
  RestoreDirectory,
  type RestorePlan,
  saveRemovals,
} from "../backup/index.js";
import type { Change } from "../catalog/index.js";
import { pathsUnder } from "../format/index.js";
import { MappingPool } from "../mapped/index.js";
import { toStoreError, within } from "../os/index.js";
import type { Lifecycle } from "./lifecycle.js";
import { openRooms } from "./open-store.js";
import {
  EXPORT_OPTIONS,
  type ExportOptions,
  RESTORE_OPTIONS,
  type RestoreOptions,
  type StoreOptions,
} from "./options.js";
import { statsOf } from "./stats.js";

const PATIENCE_MS = 1000;

/** Makes a store from a backup, in a new or empty directory, less what `removalsFrom` has removed since. */
export async function restoreStore(options: RestoreOptions): Promise<RestoreReport> {
  const { from: givenFrom, removalsFrom, dryRun, ...place } = parseWith(optionsOf(RESTORE_OPTIONS), options);
  const [from, dir] = [resolve(givenFrom), resolve(place.dir)];
  const pool = new MappingPool(place);
  const paths = pathsUnder(dir);
  const directory = new RestoreDirectory(pool.disk, paths);
  try {
    directory.check(from);
    const plan = await planRestore(pool, from, removalsFrom && resolve(removalsFrom));
    await checkFiles(pool, from, plan.manifest);
    const report = { dir, ...plan.report };
    if (dryRun) return report;

    await directory.fill(from, async () => {
      await layOutStore(pool, plan, paths);
      await carryOut(plan, place);
    });
    for (const warning of report.warnings) pool.logger.warn({ warning }, "The restore found something to know about");
    pool.logger.info({ ...report, from, warnings: undefined }, "Restored a store");
    return report;
  } catch (error) {
    throw toStoreError(error, from);
  }
}

/** Saves all that a store has removed in a small file, for `removalsFrom`. It takes no lock and changes no store. */
export async function exportRemovals(options: ExportOptions): Promise<RemovalsReport> {
  const { dir, to, ...machine } = parseWith(optionsOf(EXPORT_OPTIONS), options);
  const pool = new MappingPool(machine);
  const file = resolve(to);
  try {
    const { timeMs } = await saveRemovals(pool, resolve(dir), file);
    return { file, timeMs, bytes: pool.disk.stat(file)!.sizeBytes };
  } catch (error) {
    throw toStoreError(error, resolve(dir));
  }
}

/** Recovery builds the queues and the index, and finishes the deletions and erasures that the journal has. */
async function carryOut({ graces }: RestorePlan, place: StoreOptions): Promise<void> {
  const options = { ...place, create: false, background: false, eraseBytesPerSecond: Number.MAX_SAFE_INTEGER };
  const { lifecycle } = await openRooms(options, { rebuild: true, isRestoring: true });
  const { env, catalog, kept } = lifecycle.rooms;
  try {
    await catalog.line.run(async () => {
      const changes = [...graces].filter(([topic]) => catalog.topicConfigs.configs.has(topic));
      const toHide = changes.flatMap(([topic]) => (catalog.ledger.hidden.has(topic) ? [] : topic));
      const keeping = toHide.length > 0 ? await kept.keep(toHide) : [];
      await catalog.commit([...changes.map(([topic, grace]): Change => ({ kind: "grace", topic, grace })), ...keeping]);
    });
    await untilReclaimed(lifecycle);
    await lifecycle.close();
    env.health.checkNotFailed();
  } catch (error) {
    await lifecycle.abandon().catch(() => {});
    throw error;
  }
}

/** An open store retries its clean-up for ever, and waits for an operator. A restore gives up. */
async function untilReclaimed(lifecycle: Lifecycle): Promise<void> {
  const { clock, paths } = lifecycle.rooms.env;
  const reclaimed = lifecycle.reclaimed().then(() => true);
  while (!(await within(clock, PATIENCE_MS, reclaimed))) {
    const { reclaimError } = statsOf(lifecycle.rooms);
    if (reclaimError === undefined) continue;
    throw new JettisonError(
      /ENOSPC|EDQUOT/.test(reclaimError) ? "DISK_FULL" : "IO_ERROR",
      `Cannot erase what was removed from ${quote(paths.root)}: ${reclaimError}. Check the disk, then try again.`,
    );
  }
}
