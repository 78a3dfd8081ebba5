import { marker, SHARED_KEYS } from "./messages.js";

// The model of one topic. Its changes take effect whole and in the order of their calls, but nobody knows which of
// the unanswered ones took effect. Each combination is a "world", and the store must agree with at least one.

export const isChange = ({ kind }) => kind !== "append" && kind !== "commit";

/** Those with the fewest changes come first. */
export function worldsOf(calls) {
  let worlds = [[]];
  for (const change of calls) {
    if (!isChange(change) || change.outcome === "refused") continue;
    const applied = worlds.map((changes) => [...changes, change]);
    worlds = change.outcome === "ok" ? applied : [...worlds, ...applied];
  }
  return worlds.sort((a, b) => a.length - b.length).map(worldAfter);
}

/** The `Before` fields are ticks: they speak of the calls that began earlier. */
function worldAfter(changes) {
  const world = { changes, exists: false, deletedBefore: 0, deadBefore: 0, doubtfulBefore: 0, erasedBefore: 0 };
  world.shortestRetentionMs = Infinity;
  for (const change of changes) {
    if (change.kind === "create" && !world.exists) {
      Object.assign(world, { exists: true, queues: change.queues, wasPurged: false, retentionMs: undefined });
      world.shortestRetentionMs = Infinity;
    } else if (change.kind === "delete") {
      // Until the deletion returns, no later topic of this name can exist. So what began by then is dead too.
      world.exists = false;
      world.deletedBefore = world.deadBefore = world.doubtfulBefore = change.end;
    } else if (change.kind === "purge" && world.exists) {
      world.wasPurged = true;
      world.deadBefore = Math.max(world.deadBefore, change.id);
      world.doubtfulBefore = change.end;
    } else if (change.kind === "retain" && world.exists) {
      world.retentionMs = change.retentionMs ?? undefined;
      world.shortestRetentionMs = Math.min(world.shortestRetentionMs, change.retentionMs ?? Infinity);
    }
    if (change.erase && (change.kind !== "purge" || world.exists)) world.erasedBefore = world.deadBefore;
  }
  return world;
}

/** The cut-off is the call itself, whenever it is answered. */
export const isErasedByKey = (append, { changes }) =>
  changes.some(({ kind, id, key }) => kind === "eraseByKey" && append.id < id && key === SHARED_KEYS[append.id % 2]);

/** "kept", "gone" or "either". */
export function fateOf(append, world, facts) {
  if (append.outcome === "refused" || append.lost || !world.exists || append.id < world.deadBefore) return "gone";
  if (isErasedByKey(append, world)) return "gone";
  if (append.id < world.doubtfulBefore || facts.hasExpired(append)) return "either";
  if (facts.nowMs - append.atMs >= world.shortestRetentionMs) return "either";
  return facts.isSafe(append) ? "kept" : "either";
}

/** The first way in which what was seen of a topic disagrees with a world, or undefined. */
export function disagreement(world, calls, seen, facts) {
  if (seen.exists !== world.exists) return seen.exists ? "REVIVED: the topic exists" : "LOST: the topic is missing";
  if (seen.exists && seen.queues.length !== world.queues) return `it has ${seen.queues.length} queues`;
  if (seen.exists && seen.retentionMs !== world.retentionMs) return `its retention is ${seen.retentionMs}`;

  const unexplained = calls.find((call) => isAcceptedAppend(call) && !mayExistDuring(call, world));
  if (unexplained) return `${marker(unexplained.id)} was accepted while there was no topic`;

  const present = new Set();
  for (const { call, message } of seen.messages) {
    const problem = problemWithMessage(call, message, world, facts);
    if (problem !== undefined) return problem;
    present.add(call);
  }
  for (const call of calls) {
    if (call.kind !== "append" || present.has(call) || fateOf(call, world, facts) !== "kept") continue;
    if (!call.delayLevel || call.delivered || facts.settled) return `LOST: ${marker(call.id)} is missing`;
  }
  return seen.exists ? problemWithQueues(world, calls, seen, facts) : undefined;
}

const isAcceptedAppend = ({ kind, outcome, isCopy }) => kind === "append" && outcome === "ok" && !isCopy;

function mayExistDuring(call, { changes }) {
  const lastDeletion = changes.findLast(({ kind, end }) => kind === "delete" && end < call.id);
  return changes.some(({ kind, id }) => kind === "create" && id > (lastDeletion?.id ?? 0) && id < call.end);
}

function problemWithMessage(call, message, world, facts) {
  const name = marker(call.id);
  if (fateOf(call, world, facts) === "gone") return `REVIVED: ${name} is readable`;
  if (call.delayLevel && message.storeTimestamp < call.atMs + call.delayMs) return `${name} was delivered early`;
  if (!call.delayLevel && (call.queueOffset ?? message.queueOffset) !== message.queueOffset) {
    return `${name} moved from offset ${call.queueOffset} to ${message.queueOffset}`;
  }
  const isOverdue = facts.settled && facts.settledFromMs - message.storeTimestamp > world.retentionMs;
  return isOverdue && !call.isCopy ? `${name} outlived the topic's retention` : undefined;
}

function problemWithQueues(world, calls, seen, facts) {
  const own = calls.filter((call) => call.id > world.deletedBefore && call.outcome !== "refused");
  // An oldest log file goes once nothing in it is alive, and takes its queues' first offsets along.
  const lostKey = world.changes.some(({ kind }) => kind === "eraseByKey");
  const mayHaveDropped = world.wasPurged || lostKey || world.shortestRetentionMs < Infinity || facts.storeExpires;
  for (const [queueId, { minOffset, maxOffset, committed }] of seen.queues.entries()) {
    if (minOffset > 0 && !mayHaveDropped) return `queue ${queueId} starts at ${minOffset}`;
    const ofQueue = own.filter((call) => call.queueId === queueId && !call.isCopy);
    for (const call of ofQueue) {
      if (call.kind !== "append" || call.delayLevel || call.lost === "unsynced") continue;
      // A purge makes durable the numbers of all that it drops.
      const isNumbered = facts.isSafe(call) || call.end < world.deadBefore;
      if (isNumbered && call.queueOffset >= maxOffset) return `queue ${queueId} would reuse offset ${call.queueOffset}`;
    }
    for (const [group, offset] of committed) {
      const commits = ofQueue.filter((call) => call.kind === "commit" && call.group === group);
      const lastSafe = commits.findLastIndex(facts.isSafe);
      const allowed = commits.slice(Math.max(0, lastSafe)).map((call) => Math.min(call.offset, maxOffset));
      if (lastSafe < 0) allowed.push(undefined);
      if (!allowed.includes(offset)) return `${group} is at ${offset} in queue ${queueId}, not one of [${allowed}]`;
    }
  }
  return undefined;
}
