import { type OnBroker, mapLimited, sum } from "../../client/index.js";
import { checkTopicName } from "../../format/index.js";
import type { ResetGroupResult } from "../../api/index.js";
import type { Backend, Change } from "../backend.js";
import { destroy } from "../confirm.js";
import { UsageError } from "../exit.js";
import type { TargetFlags } from "../options.js";
import { describeOutcomes, evenIfPartial } from "../outcomes.js";
import { show } from "../output.js";
import { brokerColumn, numeric, paragraphs, table } from "../tables.js";
import { resolveTarget } from "../target.js";
import { requireTopic } from "../topic/select.js";
import { count, NONE, plural } from "../units.js";

export interface ResetFlags extends TargetFlags {
  topic: string;
  to?: number;
  ago?: number;
}

interface Move extends OnBroker {
  queueId: number;
  /** Undefined where the group has no offset yet. */
  from: number | undefined;
  to: number;
}

export async function resetGroup(group: string, flags: ResetFlags): Promise<void> {
  const { topic, to, ago } = flags;
  checkTopicName(topic);
  if (to === undefined && ago === undefined) throw new UsageError("Say where the group goes, with --to or --ago.");
  const timeMs = to ?? Date.now() - ago!;
  const target = resolveTarget(flags);
  const plan = async (backend: Backend): Promise<Move[]> =>
    mapLimited((await requireTopic(backend, topic, target.place)).queueDetails, async (queue) => {
      const { queueId, brokerName, minOffset } = queue;
      const committed = await backend.committedOffset({ topic, queueId, brokerName, group });
      const from = committed === undefined ? undefined : Math.max(committed, minOffset);
      return { queueId, brokerName, from, to: await backend.offsetByTime({ topic, queueId, brokerName, timeMs }) };
    });
  await destroy(target, flags, {
    plan,
    preview: (moves) => ({
      data: { group, topic, moves },
      text: paragraphs(`To move ${group} in ${topic}, in ${target.place}:`, describeMoves(moves)),
      question: `Move the group ${group}?`,
    }),
    apply: async (backend) => {
      const result = await evenIfPartial<Change & ResetGroupResult>(backend.resetGroup({ topic, group, timeMs }));
      const moved = `Moved ${group} in ${plural(result.offsets.length, "queue")} of ${topic}.`;
      show(flags, { group, topic, ...result }, () => paragraphs(describeOutcomes([result]), moved));
    },
  });
}

function describeMoves(moves: Move[]): string {
  const back = sum(moves, ({ from, to }) => Math.max(0, (from ?? to) - to));
  const forward = sum(moves, ({ from, to }) => Math.max(0, to - (from ?? to)));
  return paragraphs(
    table(moves, [
      brokerColumn(moves),
      numeric("QUEUE", ({ queueId }) => String(queueId)),
      numeric("OFFSET", ({ from }) => String(from ?? NONE)),
      numeric("NEW OFFSET", ({ to }) => String(to)),
    ]),
    moves.every(({ from }) => from === undefined)
      ? "The group has no offset in this topic yet. Check its name."
      : `It reads up to ${plural(back, "message")} again, and passes over up to ${count(forward)} that it has not read.`,
  );
}
