import type { RecordCursor } from "../../format/index.js";
import { type Environment, LogFiles, LogScanner, salvageStartOf, SealedRanges } from "../../log/index.js";
import { fencedBy, type Names } from "../../messages/index.js";
import { Pacer, withFileAsync, zeroRange } from "../../os/index.js";

/**
 * Erases from the copies that recovery and repair have set aside. Nobody can tell whose a torn record was, so only the
 * whole records of other topics are spared.
 */
export async function scrubSalvage(
  { disk, paths, pool, clock }: Pick<Environment, "disk" | "paths" | "pool" | "clock">,
  names: Names,
  fileSizeBytes: number,
  targets: ReadonlyMap<string, unknown>,
): Promise<void> {
  const pacer = new Pacer(clock);
  for (const { name, isDirectory } of disk.list(paths.salvage) ?? []) {
    const startOffset = salvageStartOf(name);
    if (!isDirectory || startOffset === undefined) continue;
    const files = new LogFiles(pool, { directory: `${paths.salvage}/${name}`, fileSizeBytes });
    for (const base of files.list()) {
      await withFileAsync(disk, files.pathOf(base), "write", async (file) => {
        const { sizeBytes } = file.stat();
        const scanner = new LogScanner(files, new SealedRanges(), Math.max(base, startOffset));
        let keptEnd = scanner.position;
        while (scanner.nextBelow(base + sizeBytes)) {
          const { record, recordOffset } = scanner;
          if (pacer.isDue) await pacer.giveWay();
          if (isTorn(record) || fencedBy(record, names, (topic) => (targets.has(topic) ? Infinity : 0)) !== undefined)
            continue;
          await zeroRange(file, keptEnd - base, recordOffset - base);
          keptEnd = scanner.position;
        }
        await zeroRange(file, keptEnd - base, sizeBytes);
        await file.sync();
      });
    }
  }
}

/** A tear can take the very property that names a copy's topic, and leaves zeros in its place. */
export function isTorn(record: RecordCursor): boolean {
  return !record.sealHolds() && (record.topic + record.properties).includes("\0");
}
