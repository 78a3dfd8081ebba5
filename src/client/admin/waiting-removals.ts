// The part of a deletion, purge or erasure that concerns the brokers that are away.
import { randomBytes } from "node:crypto";
import { JettisonError, quote } from "../../api/index.js";
import type { KnownStore, MissedStore, RemovalOrder, StoreAddress } from "../../remoting/index.js";
import { valuesOf } from "../attempts.js";
import type { Context } from "../context.js";
import { compare } from "../name-servers.js";
import { describeError, describeServer, outcome, summarize } from "../outcomes.js";
import type { RemovalOutcomes, ServerAddress, ServerOutcome } from "../types.js";
import { askMemories, keyOfStore, type Roll, warningsOf } from "./absent-brokers.js";
import type { BrokerAdmin } from "./broker-admin.js";

const MAX_CALLER_CHARACTERS = 200;
/** Where name servers differ on a store, one at which the removal waits has the last word. */
const FATES: MissedStore["fate"][] = ["returned", "unknown", "pending"];

type Order = Pick<RemovalOrder, "action" | "caller" | "graceMs" | "isInUseElsewhere"> & {
  topics: string[];
  erase?: boolean | undefined;
};

export interface Absences {
  /** Adds the absent brokers to the outcomes of those that were asked. */
  summarize(topic: string, outcomes: readonly ServerOutcome[]): RemovalOutcomes;
  /** Did an absent broker have the topic? */
  held(topic: string): boolean;
  /** The name servers that may be ours, and did not take the order. */
  failures: ServerOutcome[];
}

/** A broker that is away refuses a protected topic, as it would if it were here. */
export function checkAbsent({ absent }: Roll, action: string): void {
  const guard = absent.find(({ protectedTopics }) => protectedTopics.length > 0);
  if (guard === undefined) return;
  throw new JettisonError(
    "TOPIC_PROTECTED",
    `Cannot ${action} ${quote(guard.protectedTopics[0])}: it is protected on the ${describeServer(serverOf(guard))}, ` +
      "which is away. Start that broker and lift the protection, or retire it.",
  );
}

/** For a call that leaves nothing with the name servers. */
export function nothingWaits({ memories }: Roll, outcomes: readonly ServerOutcome[]): RemovalOutcomes {
  return { ...summarize([...outcomes]), pending: [], warnings: warningsOf(memories) };
}

/** The failures of the absent brokers that may have something of the topic, for a call that cannot wait for them. */
export function cannotWait({ absent }: Roll, problem: string): ServerOutcome[] {
  const error = new JettisonError("CONNECTION_FAILED", problem);
  return absent.filter(({ traces }) => traces.length > 0).map((store) => outcome(serverOf(store), { error }));
}

/** Leaves the removal with every name server, for each store that the client has not reached. */
export async function leaveRemoval(
  context: Context,
  { action, topics, erase = false, graceMs, caller, isInUseElsewhere }: Order,
  brokers: { reached: readonly BrokerAdmin[]; done: readonly BrokerAdmin[]; absent: readonly KnownStore[] },
): Promise<Absences> {
  const reached = brokers.reached.map((admin) => {
    return { brokerName: admin.broker.brokerName, storeId: admin.storeId ?? "", isDone: brokers.done.includes(admin) };
  });
  const id = randomBytes(8).toString("hex");
  const order = { id, action, topics, erase, graceMs, isInUseElsewhere, reached };
  const attempts = await askMemories(context, "LEAVE_REMOVAL", {
    ...order,
    caller: caller?.slice(0, MAX_CALLER_CHARACTERS),
  });
  const warnings = warningsOf(attempts);
  const failed = attempts.filter(({ ok, error }) => !ok && describeError(error).code !== "UNSUPPORTED");

  // By topic and store. One that was known to be away, and of which no name server has now spoken, has failed.
  const byTopic = new Map(topics.map((topic) => [topic, new Map<string, ServerOutcome>()]));
  const isReached = new Set(reached.map(({ storeId, brokerName }) => `${storeId} ${brokerName}`));
  const note = (store: StoreAddress, names: readonly string[], fate?: MissedStore["fate"]): void => {
    if (isReached.has(keyOfStore(store))) return;
    for (const name of names) byTopic.get(name)?.set(keyOfStore(store), outcomeOf(store, fate));
  };
  const missed = valuesOf(attempts)
    .flatMap((reply) => reply.missed)
    .sort((a, b) => compare(a.brokerName, b.brokerName));
  for (const store of failed.length > 0 ? brokers.absent : [])
    note(store, action === "erase" ? topics : concerning(store, action, erase));
  for (const fate of FATES) for (const store of missed) if (store.fate === fate) note(store, store.missed, fate);
  const held = new Set(missed.flatMap((store) => store.held));

  return {
    held: (topic) => held.has(topic),
    failures: failed.map((attempt) => outcome(attempt.subject, attempt)),
    summarize(topic, asked) {
      const silent = new Set(asked.filter(({ error }) => error).map(({ brokerName }) => brokerName));
      const absent = [...byTopic.get(topic)!.values()].filter(({ brokerName }) => !silent.has(brokerName));
      const withStatus = (wanted: string): ServerOutcome[] => absent.filter(({ status }) => status === wanted);
      const outcomes = [...asked, ...absent].sort((a, b) => Number(a.role > b.role) - Number(a.role < b.role));
      return {
        ...summarize(outcomes),
        pending: [...new Set(withStatus("pending").map(({ brokerName }) => brokerName!))],
        warnings: [...withStatus("unknown").map(cannotApply), ...warnings],
      };
    },
  };
}

function concerning({ topics, hiddenTopics, traces }: KnownStore, action: Order["action"], erase: boolean): string[] {
  return (erase ? traces : topics).filter((name) => action !== "purge" || !hiddenTopics.includes(name));
}

function cannotApply(broker: ServerAddress): string {
  const problem = "is away, and is RocketMQ's or an older one, for which no removal can wait";
  return `The ${describeServer(broker)} ${problem}. Repeat this when it is back, or retire it.`;
}

function outcomeOf(store: StoreAddress, fate: MissedStore["fate"] | undefined): ServerOutcome {
  if (fate === "pending" || fate === "unknown") return { ...serverOf(store), status: fate, error: undefined };
  const problem = fate
    ? "It is connected to a name server, but had no route."
    : "It is away, and no name server took the removal.";
  return outcome(serverOf(store), { error: new JettisonError("CONNECTION_FAILED", problem) });
}

function serverOf({ address, brokerName }: StoreAddress): ServerAddress {
  return { role: "broker", address, brokerName };
}
