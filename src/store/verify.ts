import { optionsOf, parseWith, type VerifyReport } from "../api/index.js";
import { inspect, type Inspection } from "../inspection/index.js";
import { toStoreError } from "../os/index.js";
import { openRooms } from "./open-store.js";
import { type InspectOptions, REPAIR_OPTIONS, type RepairOptions, type StoreOptions } from "./options.js";

/** Checks every record, queue entry, index entry and table. It takes no lock and changes nothing. */
export async function verifyStore(options: InspectOptions): Promise<VerifyReport> {
  return (await openAndInspect(options)).report;
}

export async function openAndInspect(options: InspectOptions): Promise<Inspection> {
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
