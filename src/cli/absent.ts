// What the commands say of brokers that are away.
import type { AbsentBroker, PendingRemoval } from "../client/index.js";
import type { Backend, Change } from "./backend.js";
import { fail } from "./exit.js";
import { QUIETLY } from "./outcomes.js";
import { note, oneLine } from "./output.js";
import { lines, table, text } from "./tables.js";
import { someOf, time } from "./units.js";

/** For a preview. The change itself says which name servers could not tell. */
export async function absentBrokers(backend: Backend): Promise<AbsentBroker[]> {
  return "listAbsentBrokers" in backend ? backend.listAbsentBrokers(QUIETLY) : [];
}

/** Those that had one of the topics, each with just these. */
export function holding(brokers: readonly AbsentBroker[], names: readonly string[]): AbsentBroker[] {
  const wanted = new Set(names);
  const among = (topics: string[]): string[] => topics.filter((name) => wanted.has(name));
  return brokers
    .map((broker) => ({
      ...broker,
      topics: among(broker.topics),
      protectedTopics: among(broker.protectedTopics),
      hiddenTopics: among(broker.hiddenTopics),
    }))
    .filter(({ topics }) => topics.length > 0);
}

export function describeAway(brokers: readonly AbsentBroker[], { canWait = true } = {}): string {
  return lines(
    ...brokers.map(({ brokerName, storeId, topics }) => {
      const fate = storeId && canWait ? "It will do the same when it returns." : "Nothing can wait for it.";
      return oneLine(`The broker ${brokerName} is away, and has ${someOf(topics)}. ${fate}`);
    }),
  );
}

export async function pendingRemovalsOf(backend: Backend, topic: string | undefined): Promise<PendingRemoval[]> {
  const all = "listPendingRemovals" in backend ? await backend.listPendingRemovals(QUIETLY) : [];
  return all.filter((removal) => removal.topic === (topic ?? removal.topic));
}

export function pendingTable(removals: readonly PendingRemoval[]): string {
  return table(removals, [
    text("TIME", (removal) => time(removal.timeMs)),
    text("ACTION", ({ action, erase }) => (erase && action !== "erase" ? `${action}, erase` : action)),
    text("TOPIC", (removal) => removal.topic),
    text("BROKER", (removal) => removal.brokerName),
    text("STORE", (removal) => removal.storeId),
    text("CALLER", (removal) => removal.caller),
    text("STATE", ({ problem }) => (problem ? `REFUSED: ${problem}` : "pending")),
  ]);
}

/** Passes on the results' warnings, and makes the command fail if a broker is away. */
export function reportAbsences(results: readonly Change[]): void {
  for (const warning of new Set(results.flatMap(({ warnings = [] }) => warnings))) note(oneLine(`warning: ${warning}`));
  const away = results
    .flatMap(({ outcomes = [] }) => outcomes)
    .filter(({ status }) => status === "pending" || status === "unknown");
  if (away.length === 0) return;
  const names = oneLine(someOf([...new Set(away.map(({ brokerName }) => brokerName!))]));
  const remedy = "`jettison cluster pending` lists what waits, and `jettison cluster retire` gives a broker up.";
  fail(`Not complete, because of brokers that are away: ${names}. ${remedy}`);
}
