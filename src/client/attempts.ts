import pLimit from "p-limit";
import type { ConnectedConsumer } from "../remoting/index.js";

export type Attempt<Subject, Value> = { subject: Subject } & (
  { ok: true; value: Value; error?: undefined } | { ok: false; error: unknown }
);

/** Enough to hide the round trips, and far below the length of a Java broker's request queues. */
const MAX_AT_ONCE = 32;

/** Like `Promise.all` over `map`, a few at a time. A failure drops the work that has not started. */
export function mapLimited<Subject, Value>(
  subjects: readonly Subject[],
  work: (subject: Subject) => Value | Promise<Value>,
): Promise<Value[]> {
  const limit = pLimit(MAX_AT_ONCE);
  return limit.map(subjects, (subject) => work(subject)).finally(limit.clearQueue);
}

/** Does the work for every subject, whichever of them fail. */
export function attemptEach<Subject, Value>(
  subjects: readonly Subject[],
  work: (subject: Subject) => Promise<Value>,
): Promise<Attempt<Subject, Value>[]> {
  return mapLimited(subjects, async (subject): Promise<Attempt<Subject, Value>> => {
    try {
      return { subject, ok: true, value: await work(subject) };
    } catch (error) {
      return { subject, ok: false, error };
    }
  });
}

/** Of those that succeeded. */
export function valuesOf<Value>(attempts: readonly Attempt<unknown, Value>[]): Value[] {
  return attempts.filter((attempt) => attempt.ok).map(({ value }) => value);
}

/** A part that is unknown counts as nothing. */
export function sum<T>(items: readonly T[], of: (item: T) => number | undefined): number {
  return items.reduce((total, item) => total + (of(item) ?? 0), 0);
}

/** Undefined if any part is unknown. */
export function sumIfKnown<T>(items: readonly T[], of: (item: T) => number | undefined): number | undefined {
  return items.some((item) => of(item) === undefined) ? undefined : sum(items, of);
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key)!.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** A consumer is connected to each broker of its topic, and counts once. */
export function distinctConsumers(parts: readonly { consumers: ConnectedConsumer[] }[]): ConnectedConsumer[] {
  const all = parts.flatMap(({ consumers }) => consumers);
  return [...new Map(all.map((consumer) => [`${consumer.group} ${consumer.clientId}`, consumer])).values()];
}
