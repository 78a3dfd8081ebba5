import { errorCode, JettisonError, optionsOf, parseWith, quote, type VerifyReport } from "../api/index.js";
import { pathsUnder } from "../format/index.js";
import { inspect, type Inspection } from "../inspection/index.js";
import { listSegments } from "../mapped/index.js";
import { type Disk, stampOf, systemDisk, toStoreError } from "../os/index.js";
import { openRooms } from "./open-store.js";
import { type InspectOptions, REPAIR_OPTIONS, type RepairOptions, type StoreOptions } from "./options.js";
import { resolveSettings } from "./settings.js";

const MAX_ATTEMPTS = 4;

/** Checks every record, queue entry, index entry and table. It takes no lock and changes nothing. */
export async function verifyStore(options: InspectOptions): Promise<VerifyReport> {
  return (await openAndInspect(options)).report;
}

/**
 * What a writer removes during a check looks like damage. So a check that fails beside a removal is made again, and
 * counts once it finds a fault that the one before it found too.
 */
export async function openAndInspect(options: InspectOptions): Promise<Inspection> {
  const { root } = resolveSettings(storeOptionsOf(options));
  const disk = options.disk ?? systemDisk(options.mapper);
  let suspects = new Set<string>();
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const before = removalsStamp(disk, root);
    try {
      const inspection = await inspectOnce(options);
      const places = inspection.report.faults.map(({ file, offset }) => `${file} ${offset}`);
      const isSettled = places.length === 0 || places.some((place) => suspects.has(place));
      if (isSettled || removalsStamp(disk, root) === before) return inspection;
      suspects = new Set(places);
    } catch (error) {
      if (errorCode((error as Error).cause) !== "ENOENT" || removalsStamp(disk, root) === before) throw error;
    }
  }
  const message = `The writer of ${quote(root)} removed messages during each of ${MAX_ATTEMPTS} checks. Try again when it is done.`;
  throw new JettisonError("BUSY", message);
}

/** Changes with each step of a deletion, a purge, an erasure or an expiry. */
function removalsStamp(disk: Disk, root: string): string {
  const { journal, erasing, commitLog } = pathsUnder(root);
  try {
    return [stampOf(disk.stat(journal)), stampOf(disk.stat(erasing)), listSegments({ disk }, commitLog)[0]].join();
  } catch (error) {
    throw toStoreError(error, root);
  }
}

async function inspectOnce(options: InspectOptions): Promise<Inspection> {
  const { lifecycle, recovery } = await openRooms(
    { ...storeOptionsOf(options), readOnly: true },
    { acceptJournalLoss: true },
  );
  try {
    return await inspect(recovery, options.onProgress);
  } catch (error) {
    throw toStoreError(error, recovery.paths.root);
  } finally {
    await lifecycle.close();
  }
}

export function storeOptionsOf(options: RepairOptions): StoreOptions {
  const { dir, mapper, logger, disk, clock } = parseWith(optionsOf(REPAIR_OPTIONS), options);
  return { dir, mapper, logger, disk, clock, create: false, background: false };
}
