import type { Catalog } from "../../catalog/index.js";
import type { CommitLog } from "../../log/index.js";
import { holdsCopies } from "../../messages/index.js";
import { type Clock, Pacer } from "../../os/index.js";

export interface LiveBytes {
  /** Of the records that queues point to. */
  all: number;
  /** Of those among them that are copies. They may be dead, which only the records can tell. */
  copies: number;
}

/**
 * By base offset, about how much of each log file is alive. It goes by the queues' counts and mean sizes, so it reads
 * no record, and entries only of the queues that span files.
 */
export async function estimateLiveBytes(
  clock: Clock,
  log: Pick<CommitLog, "files" | "allQueues">,
  catalog: Pick<Catalog, "floorOf">,
): Promise<Map<number, LiveBytes>> {
  const { files } = log;
  const pacer = new Pacer(clock);
  const byFile = new Map<number, LiveBytes>();
  for (const queue of log.allQueues()) {
    const meanBytes = queue.bytes / (queue.nextOffset - queue.minOffset);
    for (let from = 0; ;) {
      if (pacer.isDue) await pacer.giveWay();
      if (queue.isDetached) break;
      from = Math.max(from, queue.offsetFrom(catalog.floorOf(queue.topic)));
      if (from >= queue.nextOffset) break;
      const first = from === queue.minOffset ? queue.firstRecordOffset : queue.entries.load(from).physicalOffset;
      const base = files.baseOf(first);
      // A damaged entry must not hold the search in place.
      const to = Math.max(from + 1, queue.offsetFrom(base + files.fileSizeBytes));
      const live = byFile.get(base) ?? { all: 0, copies: 0 };
      byFile.set(base, live);
      live.all += (to - from) * meanBytes || 0;
      if (holdsCopies(queue.topic)) live.copies += (to - from) * meanBytes || 0;
      from = to;
    }
  }
  return byFile;
}
