import type { RecordCursor } from "../../format/index.js";
import type { CommitLog, Environment, Range } from "../../log/index.js";
import { Pacer } from "../../os/index.js";

const RECORDS_PER_CLOCK_READ = 64;

/**
 * Visits every sound record from `start` to `limit`, in slices, while the store goes on. It passes over the files that
 * are removed meanwhile, and rejects if the store closes.
 */
export async function visitLog(
  { clock, health }: Pick<Environment, "clock" | "health">,
  log: Pick<CommitLog, "scan" | "minOffset">,
  [start, limit]: Range,
  visit: (record: RecordCursor) => void,
  onDamage?: (physicalOffset: number, bytes: number) => void,
): Promise<void> {
  const pacer = new Pacer(clock);
  health.checkOpen();
  const scanner = log.scan(Math.max(start, log.minOffset));
  for (let count = 1; scanner.nextBelow(limit, onDamage); count++) {
    const { record } = scanner;
    visit(record);
    if ((count % RECORDS_PER_CLOCK_READ !== 0 && record.sizeBytes <= 16_384) || !pacer.isDue) continue;
    await pacer.giveWay();
    health.checkOpen();
    scanner.seek(Math.max(scanner.position, log.minOffset));
  }
}
