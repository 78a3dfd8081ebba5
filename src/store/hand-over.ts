import { JettisonError, optionsOf, parseWith, quote } from "../api/index.js";
import { highestFence } from "../catalog/index.js";
import { type CommitLog, unpackFile } from "../log/index.js";
import { Pacer, toStoreError } from "../os/index.js";
import type { Lifecycle } from "./lifecycle.js";
import { openRooms } from "./open-store.js";
import { HAND_OVER_OPTIONS, type HandOverOptions } from "./options.js";
import type { Rooms } from "./rooms.js";

export interface HandOverReport {
  /** The log files that were packed, and are now ordinary ones. */
  unpackedFiles: number;
  /** Of deleted, purged and expired messages. 0 in a preview. */
  erasedBytes: number;
}

/**
 * Readies a stopped store for RocketMQ, which knows nothing of fences or packed files: erases all that is dead, unpacks
 * the log and turns compaction off. It can be cut short and repeated.
 */
export async function handOverStore(options: HandOverOptions): Promise<HandOverReport> {
  const { dryRun, ...place } = parseWith(optionsOf(HAND_OVER_OPTIONS), options);
  const look = await openRooms({ ...place, readOnly: true });
  const packedFiles = await closing(look.lifecycle, async (rooms) => {
    checkNothingStranded(rooms);
    await checkUndamaged(rooms);
    return packedFilesOf(rooms.log);
  });
  if (dryRun) return { unpackedFiles: packedFiles.length, erasedBytes: 0 };

  const { lifecycle } = await openRooms({ ...place, create: false, background: false, compaction: false });
  return closing(lifecycle, async (rooms) => {
    const { env, log, catalog, eraser } = rooms;
    checkNothingStranded(rooms);
    const names = catalog.ledger.namesWhere((topic) => highestFence(topic) > log.minOffset);
    await catalog.line.run(() => catalog.commit(names.map((topic) => ({ kind: "erase", topic }))));
    eraser.start();
    await lifecycle.reclaimed();
    const bases = packedFilesOf(log);
    for (const base of bases) await unpackFile(env, log, base);
    return { unpackedFiles: bases.length, erasedBytes: eraser.stats.erasedBytes };
  });
}

async function closing<Result>(lifecycle: Lifecycle, work: (rooms: Rooms) => Promise<Result>): Promise<Result> {
  try {
    return await work(lifecycle.rooms);
  } catch (error) {
    throw toStoreError(error, lifecycle.rooms.settings.root);
  } finally {
    await lifecycle.close();
  }
}

function packedFilesOf(log: CommitLog): number[] {
  return log.keptFiles().filter((base) => log.files.layoutOf(base) !== undefined);
}

/** Unpacking would blank damage out, and keep no copy. */
async function checkUndamaged({ env, log }: Rooms): Promise<void> {
  const pacer = new Pacer(env.clock);
  const scanner = log.scan(log.keptFrom);
  let isDamaged = packedFilesOf(log).some((base) => log.files.layoutOf(base)!.isDamaged);
  const onDamage = (): void => void (isDamaged = true);
  while (!isDamaged && scanner.nextBelow(log.endOffset, onDamage)) if (pacer.isDue) await pacer.giveWay();
  if (!isDamaged) return;
  throw new JettisonError(
    "STORE_CORRUPT",
    `The log in ${quote(env.paths.root)} has damage, at which RocketMQ would cut it. Run "jettison store repair" first.`,
  );
}

function checkNothingStranded({ catalog, delays }: Rooms): void {
  const topics = catalog.ledger.namesWhere(({ grace, kept }) => (grace ?? kept) !== undefined).length;
  const retries = delays.countOnlyOurs();
  if (topics + retries === 0) return;
  throw new JettisonError(
    "BUSY",
    `RocketMQ would not know what to do with this store. Topics in or just out of a grace time: ${topics}. Waiting ` +
      `retries whose properties are at their limit: ${retries}. Restore or delete the topics, and let Jettison run until the retries are due.`,
  );
}
