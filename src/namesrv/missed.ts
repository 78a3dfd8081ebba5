// What a store that is away has, and so what it misses of a call.
import { isGroupTopic } from "../format/index.js";
import type { RemovalOrder, WaitingRemoval } from "../remoting/index.js";
import { type RememberedStore, removalKey } from "./remembered-stores.js";

/** Those of the names that were topics there when it left, hidden or not. */
export function heldBy({ topics }: RememberedStore, names: readonly string[]): string[] {
  return names.filter((name) => topics.get(name)?.[1]);
}

/** The names of which it may have bytes. A retry or a dead letter can lie on a broker that never had its topic. */
export function tracesIn({ details, topics }: RememberedStore, names: readonly string[]): string[] {
  const mayHaveCopies = details.storeId !== "" && names.length > 0 && [...topics.keys()].some(isGroupTopic);
  return names.filter((name) => mayHaveCopies || topics.has(name));
}

/** Once it has applied what waits for it. */
export function willBeHidden(store: RememberedStore, topic: string): boolean {
  const waiting = openRemoval(store, { action: "hide", erase: false, topic });
  return waiting ? waiting.action === "hide" : store.topics.get(topic)?.[2] === "hidden";
}

export function missedBy(store: RememberedStore, { action, erase, topics }: RemovalOrder): string[] {
  if (action === "restore") {
    const isDoomed = (topic: string): boolean =>
      [false, true].some((erases) => openRemoval(store, { action: "delete", erase: erases, topic }));
    // Not only those known to be hidden: it may have left before it could say so, and would then delete them.
    return heldBy(store, topics).filter((topic) => !isDoomed(topic));
  }
  // Nobody knows what RocketMQ has deleted, also from a store that is ours now.
  if (action === "erase") return topics;
  const missed = erase ? tracesIn(store, topics) : heldBy(store, topics);
  // A purge does not find a hidden topic, whose messages must be there for a restore.
  return action === "purge" ? missed.filter((topic) => !willBeHidden(store, topic)) : missed;
}

export function removalFor(
  store: RememberedStore,
  topic: string,
  order: RemovalOrder,
  call: Pick<WaitingRemoval, "id" | "caller" | "stay" | "timeMs" | "isSigned">,
): WaitingRemoval {
  const [, incarnation = "", , restoredSeq = 0] = store.topics.get(topic) ?? [];
  const action = incarnation ? order.action : "erase";
  const removal: WaitingRemoval = { ...call, action, erase: order.erase, topic, incarnation, restoredSeq };
  if (action === "erase") return asErasure(store, removal, order);
  if (action !== "hide") return removal;
  // As on a broker that is here, to repeat it never shortens the grace or drops an erasure.
  const { graceMs = 0, erase = false } = openRemoval(store, removal) ?? {};
  return { ...removal, graceMs: Math.max(graceMs, order.graceMs!), erase: erase || order.erase };
}

/** As on a broker that is here and lacks the topic, only the end of the whole topic takes its copies. */
function asErasure(store: RememberedStore, removal: WaitingRemoval, order: RemovalOrder): WaitingRemoval {
  const isInUseElsewhere = order.action === "erase" ? order.isInUseElsewhere : order.action !== "delete";
  if (!isInUseElsewhere) return removal;
  // It takes the place of the one that waits, and must still end the copies that that one was to end.
  const earlier = openRemoval(store, removal);
  return earlier && !earlier.isInUseElsewhere ? { ...removal, stay: earlier.stay } : { ...removal, isInUseElsewhere };
}

/** Does it need no more attention, once the client has carried out this order on the broker itself? */
export function isEndedBy(order: RemovalOrder, { action, erase, problem }: WaitingRemoval): boolean {
  if (order.action === "restore" && action === "hide") return true;
  const coversIt = order.action === "delete" || order.action === action;
  return problem !== undefined && coversIt && (order.erase || !erase);
}

function openRemoval(store: RememberedStore, kind: Parameters<typeof removalKey>[0]): WaitingRemoval | undefined {
  const removal = store.removals.get(removalKey(kind));
  return removal?.problem === undefined ? removal : undefined;
}
