import { errorCode, JettisonError, quote } from "../../api/index.js";
import type { Ledger } from "./ledger.js";

const NUMBERS = ["reset", "records", "parked", "copies", "resetSeq", "unfinishedSeq", "eraseSeq", "erasedSeq"] as const;

/**
 * A checksum shows that a line is as it was written, not that it makes sense. One that does not is refused, since no
 * record is below a fence that is not a number, and so what was deleted would come back.
 */
export function refuseNonsense<Load extends { ledger: Ledger }>(path: string, read: () => Load): Load {
  let cause: unknown;
  try {
    const load = read();
    if (makesSense(load.ledger)) return load;
  } catch (error) {
    const isFromDisk = /^E[A-Z]+$/.test(errorCode(error) ?? "");
    if (error instanceof JettisonError || isFromDisk) throw error;
    cause = error;
  }
  const problem = `${quote(path)} has a line that passes its checksum, and that Jettison cannot have written`;
  throw new JettisonError("STORE_CORRUPT", `${problem}. Undo the edit, in its .bak too, or use a backup.`, { cause });
}

function makesSense({ seq, topics, history, keyErasures }: Ledger): boolean {
  for (const { fence, queues } of keyErasures.all) {
    const isPlace = (place: number[]): boolean => place.length === 3 && place.every(Number.isFinite);
    if (!Number.isSafeInteger(fence) || !queues.every(([, , places]) => places.every(isPlace))) return false;
  }
  for (const [name, topic] of topics) {
    if (typeof name !== "string" || !NUMBERS.every((field) => Number.isSafeInteger(topic[field]))) return false;
    const timesMs = [topic.grace && (topic.grace.leftMs ?? NaN), topic.idleMs, topic.idledMs];
    if (timesMs.some((ms) => ms !== undefined && !Number.isSafeInteger(ms))) return false;
  }
  return Number.isSafeInteger(seq) && history.every(({ topic }) => typeof topic === "string");
}
