import { pendingRemovalsOf, pendingTable } from "../absent.js";
import type { HistoryEntry, Topic } from "../backend.js";
import type { TargetFlags } from "../options.js";
import { BEST_EFFORT, QUIETLY, WHERE_KEPT } from "../outcomes.js";
import { note, oneLine, show } from "../output.js";
import { paragraphs } from "../tables.js";
import { resolveTarget } from "../target.js";
import { plural } from "../units.js";
import { type FilterFlags, globMatcher, largestFirst, topicNotFound, whyNotIdle } from "./select.js";
import { describeState, describeTopic, historyTable, topicTable } from "./views.js";

type Order = (a: Topic, b: Topic) => number;

/** Each puts first the row that an operator looks for: the largest, the longest idle, the most read. */
export const ORDERS = {
  bytes: largestFirst,
  messages: (a, b) => b.messages - a.messages,
  "last-write": (a, b) => (a.lastWriteMs ?? 0) - (b.lastWriteMs ?? 0),
  consumers: (a, b) => (b.consumers?.length ?? 0) - (a.consumers?.length ?? 0) || b.groups.length - a.groups.length,
  queues: (a, b) => b.queues - a.queues,
  name: (a, b) => Number(a.name > b.name) - Number(a.name < b.name),
} satisfies Record<string, Order>;

export interface ListFlags extends TargetFlags, FilterFlags {
  sort: keyof typeof ORDERS;
  reverse?: boolean;
  all?: boolean;
  names?: boolean;
}

export async function list(flags: ListFlags): Promise<void> {
  const matchers = flags.match?.map(globMatcher);
  const target = resolveTarget(flags);
  const listOptions = flags.idleFor === undefined ? BEST_EFFORT : {};
  const found = (await target.use<Topic[]>("look", (backend) => backend.listTopics(listOptions))).filter(
    (topic) => (matchers?.some((fits) => fits(topic.name)) ?? true) && !whyNotIdle(topic, flags.idleFor),
  );
  const topics = found.filter(({ system }) => flags.all || !system).sort(ORDERS[flags.sort]);
  if (flags.reverse) topics.reverse();
  const names = topics.map(({ name }) => name);
  if (flags.names) return show(flags, names, () => names.map(oneLine).join("\n"));
  show(flags, topics, () => (topics.length > 0 ? topicTable(topics) : `No topics found in ${target.place}.`));
  const hidden = found.length - topics.length;
  if (hidden > 0 && !flags.json) note(`Add --all to see ${plural(hidden, "system topic")}.`);
}

export async function info(name: string, flags: TargetFlags): Promise<void> {
  const target = resolveTarget(flags);
  await target.use("look", async (backend) => {
    const topic = await backend.topicInfo(name, BEST_EFFORT);
    // `topicInfo` has reported the silent brokers, and a RocketMQ broker keeps no history.
    const history = await backend.history({ topic: name, ...(target.remote && QUIETLY) });
    const pending = await pendingRemovalsOf(backend, name);
    const earlier = paragraphs(
      history.length > 0 && historyTable(history),
      pending.length > 0 && pendingTable(pending),
    );
    if (topic)
      return show(flags, { ...topic, exists: true, history, pending }, () => paragraphs(describeTopic(topic), earlier));
    if (pending.length > 0) {
      const progress = { state: "pending", erasing: pending.some(({ erase }) => erase) };
      return show(flags, { name, exists: false, ...progress, history, pending }, () =>
        paragraphs(`Not every broker has finished with ${name}.`, earlier),
      );
    }
    // A broker that never had the topic is asked to erase its keys too.
    if (history.every(({ action }) => action === "erase-key")) throw topicNotFound(name, target.place);
    const progress = leastAdvanced(history);
    show(flags, { name, exists: false, ...progress, history, pending }, () =>
      paragraphs(`The topic ${name} is deleted: ${describeState(progress)}.`, earlier),
    );
  });
}

/** A name is erased only when every one of its deletions is, on every broker. */
function leastAdvanced(history: readonly HistoryEntry[]): Pick<HistoryEntry, "state" | "erasing" | "grace"> {
  const reached = (state: HistoryEntry["state"]): boolean => history.some((entry) => entry.state === state);
  const state = (["unreadable", "reclaimed"] as const).find(reached) ?? "erased";
  const { grace } = history.find((entry) => entry.grace) ?? {};
  return { state, erasing: history.some(({ erasing }) => erasing), ...(grace && { grace }) };
}

export async function history(topic: string | undefined, flags: TargetFlags): Promise<void> {
  const target = resolveTarget(flags);
  const { entries, pending } = await target.use("look", async (backend) => ({
    entries: await backend.history({ topic, ...(target.remote && WHERE_KEPT) }),
    pending: await pendingRemovalsOf(backend, topic),
  }));
  if (pending.length > 0) note(`These are not finished on every broker:\n${pendingTable(pending)}`);
  show(flags, entries, () => (entries.length > 0 ? historyTable(entries) : `No deletions found in ${target.place}.`));
}
