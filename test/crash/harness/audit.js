import assert from "node:assert/strict";
import { markedIds, marker } from "./messages.js";

/**
 * Holds an audit against a search of the files' bytes. `isOwn` tells the topic's messages, and `isRemoved` those of them
 * that are dead for certain. Returns the store's part of the receipt.
 */
export async function checkAudit(machine, store, topic, { isOwn, isRemoved }) {
  const { dir } = store;
  const search = () =>
    new Map(
      Array.from(machine.files(), ([path, bytes]) => [path.slice(dir.length + 1), markedIds(bytes).filter(isOwn)]),
    );
  // Background work goes on. What is there after the audit was there during it, and what it saw was there before.
  const before = search();
  const [audit] = (await store.audit({ topic })).stores;
  if (machine.disk.crashed) return undefined;
  const named = new Set([...audit.left, ...audit.doubts].map(({ file }) => file));
  for (const [file, ids] of search()) {
    const left = ids.find(isRemoved);
    assert(left === undefined || named.has(file), `NOT AUDITED: ${marker(left)} is in ${file}`);
  }
  for (const { kind, file } of audit.left) {
    if (kind === "messages" || kind === "copies") assert(before.get(file)?.length, `FALSE ALARM: ${topic} in ${file}`);
  }
  return audit;
}
