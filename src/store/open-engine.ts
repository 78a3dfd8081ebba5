import { pathsUnder } from "../format/index.js";
import { MappingPool } from "../mapped/index.js";
import { isDiskFull, SpaceReserve, toStoreError } from "../os/index.js";
import {
  checkStoreDirectory,
  type Evidence,
  findFileSizes,
  gatherEvidence,
  makeDirectories,
  recover,
  type Recovery,
  type RecoveryOptions,
  storeDirectories,
  StoreLock,
  syncAncestors,
  syncDirectories,
} from "../recovery/index.js";
import { Core } from "./core.js";
import { Engine } from "./engine.js";
import type { StoreOptions } from "./options.js";
import { resolveSettings, type Settings } from "./settings.js";

export interface OpenedEngine {
  engine: Engine;
  recovery: Recovery;
  evidence: Evidence;
}

/** Locks, recovers and starts a store. If it fails, the process holds nothing of it. */
export async function openEngine(options: StoreOptions, recoveryOptions: RecoveryOptions = {}): Promise<OpenedEngine> {
  const settings = resolveSettings(options);
  const { root, maxMappedFiles } = settings;
  const { mapper, logger, disk, clock } = options;
  const pool = new MappingPool({ mapper, logger, disk, clock, maxMappedFiles });
  try {
    return await open(settings, pool, recoveryOptions).catch(async (error: unknown) => {
      if (!isDiskFull(error) || settings.readOnly) throw error;
      return open(settings, pool, recoveryOptions, true);
    });
  } catch (error) {
    throw toStoreError(error, root);
  }
}

async function open(
  settings: Settings,
  pool: MappingPool,
  options: RecoveryOptions,
  freesReserve = false,
): Promise<OpenedEngine> {
  const { disk, clock, logger } = pool;
  const { root, readOnly } = settings;
  const paths = pathsUnder(root);
  const startMs = clock.monotonicMs();
  const isNew = !checkStoreDirectory(disk, settings);
  if (!readOnly) makeDirectories(disk, [root]);
  const lock = readOnly ? undefined : StoreLock.take(disk, paths.lock, root);

  let engine: Engine | undefined;
  try {
    if (freesReserve) await new SpaceReserve(disk, paths.reserve, () => 0).release();
    const evidence = gatherEvidence(disk, paths);
    if (lock) {
      await syncDirectories(disk, makeDirectories(disk, storeDirectories(settings, paths)));
      if (evidence.state === undefined) await syncAncestors(disk, root);
    }
    const sizes = findFileSizes(disk, settings, evidence.state?.sizes, evidence.showsJava);
    const core = new Core(settings, pool, sizes, evidence.journal);
    engine = new Engine(core, lock);
    if (lock) void core.reclaimer.reclaim(core.reclaimer.findLeftovers());

    const recovery = await core.reserve.keepReleased(() => recover(core, evidence, lock, { ...options, isNew }));
    await engine.start(recovery.report.finishedDeletions);

    const { warnings, ...report } = Object.assign(recovery.report, { durationMs: clock.monotonicMs() - startMs });
    for (const warning of warnings) logger.warn({ warning }, "Recovery found something to know about");
    if (report.tornTail || report.damage.length > 0)
      logger.warn({ tornTail: report.tornTail, damage: report.damage }, "The log had unreadable parts");
    logger.info({ dir: root, ...report }, "Opened the store");
    return { engine, recovery, evidence };
  } catch (error) {
    if (engine) await engine.abandon();
    else lock?.release();
    throw error;
  }
}
