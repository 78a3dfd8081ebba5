import assert from "node:assert/strict";
import { GROUPS, keyHashBytes, markedIds, marker, RETRY_TOPIC, tagHashBytes, TOPICS } from "./messages.js";
import { disagreement, fateOf, isChange, isErasedByKey, worldsOf } from "./model.js";
import { observe } from "./observe.js";

/** A crash is not damage: recovery must need nothing that it would tell an operator about. */
export function checkRecovery({ recovery }) {
  assert.deepEqual(recovery.damage, [], `recovery found damage: ${JSON.stringify(recovery.damage)}`);
  assert.deepEqual(recovery.restoredTopics, [], `recovery took back ${recovery.restoredTopics}`);
  assert.equal(recovery.takenOver, false, "recovery took the store for RocketMQ's");
}

/**
 * Holds a store against the ledger. With `settledFromMs`, all background work that was due then must be finished.
 * Returns the verdict that `adopt` and `checkErased` take.
 */
export function checkStore(store, ledger, { options, nowMs, settledFromMs }) {
  const topics = observe(store, ledger);
  const facts = factsOf(store, ledger, topics, options);
  Object.assign(facts, { nowMs, settledFromMs, settled: settledFromMs !== undefined });

  const verdicts = TOPICS.map((topic) => {
    const [calls, seen] = [ledger.about(topic), topics.get(topic)];
    const candidates = worldsOf(calls);
    const problems = candidates.map((world) => disagreement(world, calls, seen, facts));
    const worlds = candidates.filter((_, index) => problems[index] === undefined);
    if (worlds.length === 0) assert.fail(describe(topic, candidates, problems, calls));
    const verdict = { topic, calls, seen, worlds };
    checkLookupById(store, verdict, facts);
    return verdict;
  });
  return { facts, verdicts };
}

function factsOf(store, ledger, topics, { retentionBytes = Infinity, retentionMs = Infinity }) {
  const { minOffset, maxOffset, fileSizeBytes } = store.stats().commitLog;
  // A crash loses only a tail of the log. So whatever was acknowledged and sent before a survivor has survived too.
  let newestSurvivor = 0;
  for (const { messages } of topics.values()) {
    for (const { call } of messages) newestSurvivor = Math.max(newestSurvivor, call.id);
  }
  let longestLog = maxOffset;
  for (const call of ledger.calls.values()) longestLog = Math.max(longestLog, call.physicalOffset ?? 0);

  const facts = {
    storeExpires: retentionBytes < Infinity || retentionMs < Infinity,
    isSafe(call) {
      if (call.durable || call.outcome !== "ok") return call.durable;
      return !ledger.lostPower || call.id < newestSurvivor;
    },
    hasExpired({ physicalOffset, atMs, expired }) {
      if (expired || !(physicalOffset < minOffset)) return expired ?? false;
      const fileStart = physicalOffset - (physicalOffset % fileSizeBytes);
      return longestLog + fileSizeBytes - fileStart > retentionBytes || facts.nowMs - atMs >= retentionMs;
    },
  };
  return facts;
}

function checkLookupById(store, { calls, worlds }, facts) {
  // A delayed message's id names its parked record, which a topic's retention leaves alone.
  const isGoneIn = (world, call) =>
    call.delayLevel ? call.id < world.deadBefore : fateOf(call, world, facts) === "gone";
  const isGone = (call) => call.msgId && worlds.every((world) => isGoneIn(world, call));
  for (const call of calls.filter(isGone).slice(-8)) {
    assert.notEqual(store.queryById(call.msgId)?.tag, marker(call.id), `REVIVED: found by id: ${JSON.stringify(call)}`);
  }
}

/** What a recovered store shows is settled for good: what is there must stay, and what is not must never return. */
export function adopt(ledger, { facts, verdicts }) {
  const offsets = [];
  for (const { topic, calls, seen, worlds: possible } of verdicts) {
    const worlds = facts.settled ? possible.slice(0, 1) : possible;
    const present = new Map(seen.messages.map(({ call, message }) => [call, message]));
    for (const call of calls) {
      if (call.kind === "commit") ledger.calls.delete(call.id);
      else if (isChange(call)) adoptChange(call, worlds);
      else adoptAppend(call, present.get(call), facts);
    }
    for (const [queueId, { committed }] of (seen.queues ?? []).entries()) {
      offsets.push(...GROUPS.map((group) => ({ kind: "commit", topic, group, queueId, offset: committed.get(group) })));
    }
  }
  for (const commit of offsets.filter(({ offset }) => offset !== undefined)) {
    ledger.finish(ledger.begin(commit).id, { outcome: "ok", durable: true });
  }
  ledger.lostPower = false;
}

function adoptChange(change, worlds) {
  const applied = worlds.filter((world) => world.changes.includes(change)).length;
  if (applied === 0) change.outcome = "refused";
  if (applied === worlds.length) change.outcome = "ok";
}

function adoptAppend(call, message, facts) {
  const wasSafe = facts.isSafe(call);
  if (message !== undefined) {
    Object.assign(call, { outcome: "ok", durable: true, delivered: call.delivered || facts.settled });
    const { queueOffset, physicalOffset, msgId } = message;
    if (!call.delayLevel) Object.assign(call, { queueOffset, physicalOffset, msgId });
    // Where it was parked is unknown, so it counts as being in the oldest file.
    else call.physicalOffset ??= 0;
  } else if (wasSafe && facts.hasExpired(call)) {
    Object.assign(call, { durable: true, expired: true });
  } else if (call.delayLevel && !facts.settled) {
    // It may yet be delivered.
    if (wasSafe) call.durable = true;
    else if (call.outcome === "ok") call.outcome = "unknown";
  } else {
    call.lost ??= wasSafe ? "dropped" : "unsynced";
    call.durable = wasSafe;
  }
}

/** `files` gives the path and content of each file under the store. */
export function checkErased({ verdicts }, files) {
  const erased = new Set();
  for (const { calls, worlds } of verdicts) {
    const before = Math.min(...worlds.map((world) => world.erasedBefore));
    const isErased = (call) => call.id < before || worlds.every((world) => isErasedByKey(call, world));
    for (const call of calls) if (call.kind === "append" && isErased(call)) erased.add(call.id);
  }
  if (erased.size === 0) return;
  const hashes = verdicts.flatMap(({ topic, calls }) =>
    calls
      .filter(({ id }) => erased.has(id))
      .flatMap(({ id, isCopy, lost }) => [
        { id, place: "/index/", bytes: keyHashBytes(isCopy ? RETRY_TOPIC : topic, marker(id)) },
        // What a crash took from the log can stay beyond the end of an extension, until it is written over.
        { id, place: lost ? "/consumequeue/" : "/consumequeue", bytes: tagHashBytes(marker(id)) },
      ]),
  );
  for (const [path, content] of files()) {
    const left = markedIds(content).find((id) => erased.has(id));
    assert(left === undefined, `NOT ERASED: ${marker(left)} is still in ${path}`);
    const hashed = hashes.find(({ place, bytes }) => path.includes(place) && content.includes(bytes));
    assert(hashed === undefined, `NOT ERASED: the hash of ${marker(hashed?.id)} is still in ${path}`);
  }
}

function describe(topic, worlds, problems, calls) {
  const open = (world) => world.changes.filter((change) => change.outcome === "unknown");
  const lines = worlds.map((world, index) => {
    const assumed = open(world).map(({ kind, id }) => `${kind} ${id}`);
    return `${problems[index]}${worlds.length > 1 ? ` (if these took effect: ${assumed.join(", ") || "none"})` : ""}`;
  });
  const history = calls
    .filter((call) => call.outcome !== "refused" || isChange(call))
    .slice(-25)
    .map((call) => JSON.stringify({ ...call, topic: undefined, msgId: undefined }));
  return [`Topic ${topic}: ${lines.join("; ")}`, ...history].join("\n  ");
}
