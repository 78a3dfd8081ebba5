import { checkNoOptions, JettisonError } from "../../api/index.js";
import { sum } from "../attempts.js";
import type { Context } from "../context.js";
import { requireComplete } from "../outcomes.js";
import type { Outcomes } from "../types.js";
import { requireJettison } from "./java-admin.js";
import { HOLD_MS } from "./reclaiming.js";
import { change, prepareChange } from "./survey.js";

/** On every broker at once. RocketMQ's cannot, so one of them refuses the call before any broker begins. */
export async function compact(context: Context, options: unknown): Promise<Outcomes & { freedBytes: number }> {
  checkNoOptions(options);
  const survey = await prepareChange<unknown>(context, "masters", async (admin) =>
    requireJettison(admin, "pack its log"),
  );
  const { answers, ...outcomes } = await change(survey, async ({ admin }) => {
    const { ticket } = await admin.ask("COMPACT", {});
    for (;;) {
      const answer = await admin.ask("AWAIT_RECLAIMED", { ticket, waitMs: HOLD_MS });
      if (answer.state === "done") return { freedBytes: answer.reclaimed.compaction!.freedBytes };
      if (answer.state === "unknown")
        throw new JettisonError("BUSY", "The broker restarted while it was packing. Ask again.");
    }
  });
  return requireComplete("Packing", { freedBytes: sum(answers, ({ freedBytes }) => freedBytes), ...outcomes });
}
