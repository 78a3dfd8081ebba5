import { type Clock, type OpenFile, Pacer } from "../../os/index.js";
import type { CommitLog } from "../commit-log.js";
import type { Environment } from "../environment.js";
import { encodeBlank, fillWithErased } from "../fillers.js";
import type { LogScanner } from "../log-scanner.js";
import { rewriteFile } from "./rewrite-file.js";

const BUFFER_BYTES = 1024 * 1024;

/** Makes a packed file an ordinary one again, with erased records where it has gaps or damage. */
export async function unpackFile(
  env: Pick<Environment, "disk" | "clock" | "paths" | "pool" | "health">,
  log: Pick<CommitLog, "files" | "keptFrom" | "scan">,
  base: number,
): Promise<void> {
  const { fileSizeBytes } = log.files;
  const { modifiedMs } = env.disk.stat(log.files.pathOf(base))!;
  await rewriteFile(env, log, { base, modifiedMs }, async (file) => {
    await writeUnpacked(env.clock, log.scan(base), file, fileSizeBytes);
    return true;
  });
}

/** Writes the file at whose start the scanner stands. If the log ends within it, it ends at just that place. */
export async function writeUnpacked(
  clock: Clock,
  scanner: LogScanner,
  file: OpenFile,
  fileSizeBytes: number,
  logEnd = { offset: Infinity, storeTimestamp: 0 },
): Promise<void> {
  const pacer = new Pacer(clock);
  const base = scanner.position;
  const fileEnd = base + fileSizeBytes;
  // Neighbours are written together. The buffer has the log from `start` to `end`.
  const buffer = Buffer.allocUnsafe(Math.min(BUFFER_BYTES, fileSizeBytes));
  let [start, end] = [base, base];
  const flush = (): void => file.write(buffer.subarray(0, end - start), start - base);
  file.resize(fileSizeBytes);
  while (scanner.nextBelow(Math.min(fileEnd, logEnd.offset))) {
    const { region, start: at, sizeBytes, physicalOffset, storeTimestamp } = scanner.record;
    if (physicalOffset !== end || end - start + sizeBytes > buffer.length) {
      flush();
      fillWithErased(file, base, end, physicalOffset, storeTimestamp);
      start = physicalOffset;
    }
    end = physicalOffset + sizeBytes;
    if (sizeBytes <= buffer.length) buffer.set(region.range(at, sizeBytes), physicalOffset - start);
    else {
      file.write(region.range(at, sizeBytes), physicalOffset - base);
      start = end;
    }
    if (pacer.isDue) await pacer.giveWay();
  }
  flush();
  if (logEnd.offset < fileEnd) fillWithErased(file, base, end, logEnd.offset, logEnd.storeTimestamp);
  else file.write(encodeBlank(fileEnd - end), end - base);
}
