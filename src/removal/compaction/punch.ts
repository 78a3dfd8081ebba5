import type { Catalog } from "../../catalog/index.js";
import type { CommitLog } from "../../log/index.js";
import type { Eraser } from "../erasure/eraser.js";

/**
 * For a disk that has no room for a packed file. Erases what was removed and not erased, which needs only the reserve,
 * and frees the blocks that are wholly dead. Returns the disk space that came back.
 */
export async function punchDeadBlocks(
  { keptFrom }: Pick<CommitLog, "keptFrom">,
  catalog: Pick<Catalog, "ledger" | "line" | "commit">,
  eraser: Pick<Eraser, "start" | "idle" | "stats">,
): Promise<number> {
  const { ledger } = catalog;
  const removals = ledger.history.filter(
    ({ topic, fence, seq }) => fence > keptFrom && seq > ledger.of(topic).erasedSeq,
  );
  const expiring = ledger.namesWhere(({ retentionMs, records }) => retentionMs !== undefined && records > keptFrom);
  const names = new Set([...removals.map(({ topic }) => topic), ...expiring]);
  const { freedBytes } = eraser.stats;
  await catalog.line.run(() => catalog.commit(Array.from(names, (topic) => ({ kind: "erase", topic }))));
  eraser.start();
  await eraser.idle();
  return eraser.stats.freedBytes - freedBytes;
}
