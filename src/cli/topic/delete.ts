import { quote } from "../../api/index.js";
import { type AbsentBroker, groupBy, sum, sumIfKnown } from "../../client/index.js";
import { absentBrokers, describeAway, holding, reportAbsences } from "../absent.js";
import type { Backend, Deletion, HistoryEntry, UnusedTopic } from "../backend.js";
import { destroy, type Preview, willAsk } from "../confirm.js";
import { caller } from "../environment.js";
import { fail, UsageError } from "../exit.js";
import { describeOutcomes, evenIfPartial, QUIETLY } from "../outcomes.js";
import { note, show } from "../output.js";
import { lines, paragraphs } from "../tables.js";
import { resolveTarget, type Target } from "../target.js";
import { plural, size, someOf } from "../units.js";
import { type Context, finish, type RemovalFlags } from "./reclaim.js";
import { type FilterFlags, globMatcher, type Selection, selectTopics } from "./select.js";
import { describeGrace, describeSpace, historyTable, lossTable, unusedTable } from "./views.js";

interface DeleteFlags extends RemovalFlags, FilterFlags {
  ifExists?: boolean;
  grace?: number;
}

interface Plan extends Selection {
  swept: UnusedTopic[];
  /** Those of `absent` that are in their grace time. */
  hidden: HistoryEntry[];
  /** The brokers that are away and have one of the topics. */
  away: AbsentBroker[];
}

export async function deleteTopics(names: string[], flags: DeleteFlags): Promise<void> {
  if (names.length === 0 && flags.match === undefined && flags.idleFor === undefined) {
    throw new UsageError("Name the topics to delete, or choose them with --match or --idle-for.");
  }
  if (flags.grace && flags.wait)
    throw new UsageError("With --grace there is nothing to wait for yet. Leave out --wait.");
  flags.match?.forEach(globMatcher);
  const target = resolveTarget(flags);
  await destroy(target, flags, {
    plan: (backend) => makePlan(backend, names, flags),
    preview: (plan) => preview(plan, target, flags),
    apply: (backend, plan) => apply({ target, backend, flags }, plan, flags),
  });
}

async function makePlan(backend: Backend, names: string[], flags: DeleteFlags): Promise<Plan> {
  const allAway = await absentBrokers(backend);
  const selection = await selectTopics(backend, names, flags, allAway);
  const { topics, absent, unmatched } = selection;
  const away = holding(allAway, [...topics.map(({ name }) => name), ...absent]);
  for (const pattern of unmatched) reportMissing(`No topic matches ${quote(pattern)}.`, flags);
  const history = absent.length > 0 ? await backend.history({ ...("namesrv" in backend && QUIETLY) }) : [];
  const hidden = history.filter(({ topic, grace }) => grace && absent.includes(topic));
  if (flags.dryRun)
    for (const name of unknownOf({ absent, hidden, away })) reportMissing(`There is no topic ${quote(name)}.`, flags);
  // The selection has reported the silent brokers, and a RocketMQ broker sweeps without saying what.
  const swept = topics.length + absent.length > 0 ? await backend.listUnusedTopics(QUIETLY) : [];
  return { ...selection, swept, hidden, away };
}

function unknownOf({ absent, hidden, away }: Pick<Plan, "absent" | "hidden" | "away">): string[] {
  const names = new Set([...hidden.map(({ topic }) => topic), ...away.flatMap(({ topics }) => topics)]);
  return absent.filter((name) => !names.has(name));
}

function preview(plan: Plan, target: Target, { erase: asksErase = false, grace }: DeleteFlags): Preview {
  const { topics, absent, kept, swept, hidden } = plan;
  const erase = asksErase || (topics.length === 0 && hidden.length > 0 && hidden.every((entry) => entry.grace?.erase));
  const unknown = unknownOf(plan);
  const verb = erase ? "Delete and erase" : "Delete";
  const leftovers = unknown.length > 0 && (erase || target.remote);
  const losses = topics.length + hidden.length + swept.length + plan.away.length > 0 || leftovers;
  const names = [...new Set([...topics.map(({ name }) => name), ...absent, ...swept.map(({ name }) => name)])];
  return {
    data: { erase, graceMs: grace, ...plan },
    text: paragraphs(
      losses ? `To delete from ${target.place}:` : `There is nothing to delete in ${target.place}.`,
      topics.length > 0 && lossTable(topics),
      hidden.length > 0 && historyTable(hidden),
      leftovers && `Whatever is left of these, which are not topics now: ${someOf(unknown)}`,
      swept.length > 0 &&
        lines(`Queues that have no topic are swept too${erase ? ", but not erased" : ""}:`, unusedTable(swept)),
      describeAway(plan.away),
      describeKept(kept),
      losses && (grace ? describeGrace(grace, erase) : describeSpace(erase)),
    ),
    question: losses ? `${verb} ${someOf(names)}?${grace ? "" : " This cannot be undone."}` : undefined,
  };
}

function describeKept(kept: Selection["kept"]): string {
  const byReason = [...groupBy(kept, ({ reason }) => reason)];
  return lines(...byReason.map(([reason, topics]) => `Kept (${reason}): ${someOf(topics.map(({ name }) => name))}`));
}

async function apply(context: Context, plan: Plan, flags: DeleteFlags): Promise<void> {
  const { backend, target } = context;
  let names = [...plan.topics.map(({ name }) => name), ...plan.absent];
  // The question may have stood for hours. What was shown as idle, or as absent, must still be so.
  if (willAsk(flags) && names.length > 0) {
    const now = await selectTopics(
      backend,
      names,
      { ...(flags.idleFor && { idleFor: flags.idleFor }) },
      await absentBrokers(backend),
    );
    const shownAbsent = new Set(plan.absent);
    const appeared = now.topics.filter(({ name }) => shownAbsent.has(name));
    const changed = new Set([...now.kept, ...appeared].map(({ name }) => name));
    if (changed.size > 0) fail(`Kept, because they have changed since the preview: ${someOf([...changed])}`);
    names = names.filter((name) => !changed.has(name));
  }
  const options = { erase: flags.erase, graceMs: flags.grace, caller: caller() };
  const results = names.length > 0 ? await evenIfPartial<Deletion[]>(backend.deleteTopics(names, options)) : [];
  for (const { topic, existed, complete = true } of results) {
    if (!existed && complete) reportMissing(`There is no topic ${quote(topic)} in ${target.place}.`, flags);
  }
  const text =
    names.length > 0
      ? paragraphs(describeOutcomes(results), describeDeleted(results))
      : paragraphs(describeKept(plan.kept), "Nothing was deleted.");
  // With a grace time nothing is reclaimed yet, and the text says when it will be.
  if (!results.some(({ grace, pending = [] }) => grace ?? (flags.grace && pending.length > 0))) {
    return void (await finish(context, results, text));
  }
  const shown = results.map((result) => ({ ...result, reclaimed: undefined }));
  show(flags, shown, () => text);
  reportAbsences(results);
}

function reportMissing(message: string, { ifExists }: DeleteFlags): void {
  if (ifExists) note(message);
  else fail(`${message} [TOPIC_NOT_FOUND]`);
}

export function describeDeleted(results: readonly Deletion[]): string {
  const deleted = results.filter(({ existed, complete = true }) => existed && complete);
  const isLeft = ({ outcomes = [] }: Deletion): boolean =>
    outcomes.some(({ status }) => status === "failed" || status === "unknown");
  const left = results.filter(isLeft).map(({ topic }) => topic);
  const waiting = results.filter((result) => result.pending?.length && !isLeft(result)).map(({ topic }) => topic);
  const grace = results.find((result) => result.grace)?.grace;
  const swept = [...new Set(results.flatMap((result) => result.swept))];
  const queues = sum(deleted, (result) => result.queues);
  const messages = sum(deleted, (result) => result.messages);
  const bytes = sumIfKnown(deleted, (result) => result.bytes);
  const amounts = [plural(queues, "queue"), plural(messages, "message"), ...(bytes === undefined ? [] : [size(bytes)])];
  return lines(
    deleted.length > 0 &&
      `${grace ? "Hid" : "Deleted"} ${someOf(deleted.map(({ topic }) => topic))}: ${amounts.join(", ")}.`,
    grace && describeGrace(grace.leftMs, grace.erase),
    swept.length > 0 && `Swept ${someOf(swept)}.`,
    waiting.length > 0 && `Not deleted everywhere yet: ${someOf(waiting)}. Each broker finishes when it returns.`,
    left.length > 0 && `Not deleted everywhere: ${left.join(", ")}. Run the command again to finish.`,
  );
}
