import type { Parts } from "./context.js";
import { isOverwrittenByJava } from "./java/traces.js";

/** Finishes the batch that an erasure was overwriting, before anything reads the log and finds it torn. */
export async function redoErasure(
  { log, overwriter }: Parts<"log" | "overwriter">,
  isTakeover: boolean,
): Promise<void> {
  const intent = overwriter.readIntent();
  if (intent === undefined || intent.records.length === 0) return;
  if (isTakeover && isOverwrittenByJava(log, intent)) return overwriter.clearIntent();
  await overwriter.redo({ ...intent, resume: isTakeover ? undefined : intent.resume });
}

/** A read-only store changes no file, and its writer may begin another batch at any time. */
export function redoErasureInMemory({ log, overwriter }: Parts<"log" | "overwriter">, isTakeover: boolean): void {
  const intent = isTakeover ? overwriter.readIntent() : undefined;
  if (!intent?.records.length || !isOverwrittenByJava(log, intent)) overwriter.redoInMemory();
}
