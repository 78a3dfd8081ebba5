import { JettisonError } from "../api/index.js";
import {
  describeServer,
  groupBy,
  type ListOptions,
  PartialFailureError,
  type ServerFailure,
  type ServerOutcome,
} from "../client/index.js";
import type { Change } from "./backend.js";
import { fail } from "./exit.js";
import { note, oneLine } from "./output.js";
import { table, text } from "./tables.js";
import { someOf } from "./units.js";

const reported = new Set<string>();

function reportOnce(failure: ServerFailure, report: (message: string) => void): void {
  const message = oneLine(`Left out: ${describeServer(failure)}. ${failure.error.message}`);
  if (!reported.has(message)) report(message);
  reported.add(message);
}

/** A listing shows what it can get, names each broker that is missing from it, and exits non-zero. */
export const BEST_EFFORT: ListOptions = { onFailure: (failure) => reportOnce(failure, fail) };

/** For what only Jettison brokers keep. A RocketMQ broker is named, but is no failure. */
export const WHERE_KEPT: ListOptions = {
  onFailure: (failure) => reportOnce(failure, failure.error.code === "UNSUPPORTED" ? note : fail),
};

/** For the preview of what a RocketMQ broker would refuse. */
export const UNLESS_JAVA: ListOptions = {
  onFailure: (failure) => {
    if (failure.error.code === "UNSUPPORTED") throw new JettisonError("UNSUPPORTED", failure.error.message);
    reportOnce(failure, fail);
  },
};

/** For extra detail, where another call reports the brokers that are silent. */
export const QUIETLY: ListOptions = { onFailure: () => {} };

/** The result of a change, also if only some servers made it. Those that did not make the command fail. */
export async function evenIfPartial<Result>(change: Promise<Result>): Promise<Result> {
  try {
    return await change;
  } catch (error) {
    if (!(error instanceof PartialFailureError)) throw error;
    fail(`${oneLine(error.message)} [${error.code}]`);
    return error.result as Result;
  }
}

const STATUS: Record<ServerOutcome["status"], string> = {
  done: "done",
  absent: "nothing to remove",
  "follows-master": "follows its master",
  pending: "PENDING until it returns",
  unknown: "AWAY, and nothing can wait for it",
  failed: "FAILED",
};

/** One row for each server and result. Undefined for a store, which has no servers. */
export function describeOutcomes(changes: readonly (Change & { topic?: string })[]): string | undefined {
  const all = changes.flatMap(({ outcomes = [], topic }) => outcomes.map((outcome) => ({ ...outcome, topic })));
  const rows = [...groupBy(all, ({ address, status }) => `${address} ${status}`).values()];
  if (rows.length === 0) return undefined;
  return table(rows, [
    text("SERVER", ([outcome]) => describeServer(outcome!)),
    text("RESULT", ([outcome]) => STATUS[outcome!.status]),
    changes.length > 1 && text("TOPICS", (row) => someOf(row.flatMap(({ topic }) => topic ?? []))),
  ]);
}
