import { Pacer } from "../../os/index.js";
import type { CommitLog } from "../commit-log.js";
import type { Environment } from "../environment.js";
import { encodeBlank, fillWithErased } from "../fillers.js";
import { rewriteFile } from "./rewrite-file.js";

/** Makes a packed file an ordinary one again, with erased records where it has gaps or damage. */
export async function unpackFile(
  env: Pick<Environment, "disk" | "clock" | "paths" | "pool" | "health">,
  log: Pick<CommitLog, "files" | "keptFrom" | "scan">,
  base: number,
): Promise<void> {
  const { fileSizeBytes } = log.files;
  const { modifiedMs } = env.disk.stat(log.files.pathOf(base))!;
  await rewriteFile(env, log, { base, modifiedMs }, async (file) => {
    const pacer = new Pacer(env.clock);
    const scanner = log.scan(base);
    let end = base;
    file.resize(fileSizeBytes);
    while (scanner.nextBelow(base + fileSizeBytes)) {
      const { region, start, sizeBytes, physicalOffset, storeTimestamp } = scanner.record;
      fillWithErased(file, base, end, physicalOffset, storeTimestamp);
      file.write(region.range(start, sizeBytes), physicalOffset - base);
      end = physicalOffset + sizeBytes;
      if (pacer.isDue) await pacer.giveWay();
    }
    file.write(encodeBlank(base + fileSizeBytes - end), end - base);
    return true;
  });
}
