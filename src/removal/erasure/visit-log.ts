import type { RecordCursor } from "../../format/index.js";
import type { CommitLog, Environment } from "../../log/index.js";
import { Pacer } from "../../os/index.js";

const RECORDS_PER_CLOCK_READ = 64;

/**
 * Visits every sound record below `limit`, in slices, while the store goes on. It passes over the files that expire
 * meanwhile, and rejects if the store closes.
 */
export async function visitLog(
  { clock, health }: Pick<Environment, "clock" | "health">,
  log: Pick<CommitLog, "scan" | "keptFrom">,
  limit: number,
  visit: (record: RecordCursor) => void,
  onDamage?: (physicalOffset: number, bytes: number) => void,
): Promise<void> {
  const pacer = new Pacer(clock);
  health.checkOpen();
  const scanner = log.scan(log.keptFrom);
  for (let count = 1; scanner.nextBelow(limit, onDamage); count++) {
    const { record } = scanner;
    visit(record);
    if ((count % RECORDS_PER_CLOCK_READ !== 0 && record.sizeBytes <= 16_384) || !pacer.isDue) continue;
    await pacer.giveWay();
    health.checkOpen();
    scanner.seek(Math.max(scanner.position, log.keptFrom));
  }
}
