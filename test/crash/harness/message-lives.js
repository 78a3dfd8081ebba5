// The model of what becomes of each message when features meet: what the store owes, what it may drop, and what must
// be off the disk. It is told of each answered call, and shown each record that appears or goes.
import assert from "node:assert/strict";
import { marker } from "./messages.js";

/** Times are rounded at each step of the clock, and a record written just before a crash is seen only after it. */
const SLACK_MS = 10;

export class MessageLives {
  /** By id: `topic` is the one whose deletion or purge takes the message with all its copies. */
  messages = new Map();
  /** Records that are yet to appear. */
  owed = [];
  /** By physical offset, each record that has been seen. */
  records = new Map();
  /** Ids whose erasure is committed. */
  erased = new Set();
  /** By name, the topics in their grace time. */
  hidden = new Map();
  /** By topic, the shortest retention that it has had in this life. */
  retentionsMs = new Map();
  /** A restart has forgotten a step of the clock, so a log file may seem older than it is. */
  hasLostSteps = false;

  constructor(options) {
    this.options = options;
  }

  /** `isSure` is false for a call that a crash cut off. */
  owe({ id, place, attempt, dueMs, isClockBehind, isSure = true }) {
    const debt = { id, place, attempt, dueMs, isClockBehind, isSure };
    this.messages.get(id).debts.push(debt);
    this.owed.push(debt);
    return debt;
  }

  refuse(debt) {
    this.owed = this.owed.filter((other) => other !== debt);
    this.messages.get(debt.id).debts.pop();
  }

  add(id, topic, details) {
    this.messages.set(id, { ...details, topic, isRemoved: false, debts: [] });
  }

  remove(topic) {
    for (const message of this.messages.values()) if (message.topic === topic) message.isRemoved = true;
  }

  /** All that is removed, and all that has expired and has no copy left or to come. */
  erase(topic, { withExpired }) {
    const inUse = new Set(
      [...this.owed, ...[...this.records.values()].filter(({ goneAs }) => !goneAs)].map(({ id }) => id),
    );
    for (const [id, message] of this.messages) {
      if (message.topic === topic && (message.isRemoved || (withExpired && !inUse.has(id)))) this.erased.add(id);
    }
  }

  restarted() {
    for (const each of [...this.owed, ...this.records.values()]) {
      each.seemsOlder = each.isClockBehind;
      this.hasLostSteps ||= each.isClockBehind;
    }
  }

  /** `shown` is every record that readers can get now. */
  look(shown, now) {
    for (const record of shown) this.#saw(record, now);
    const positions = new Set(shown.map(({ physicalOffset }) => physicalOffset));
    for (const record of this.records.values()) {
      if (record.goneAs || positions.has(record.physicalOffset)) continue;
      if (!this.#isHidden(record)) record.goneAs = this.#whyGone(record, now);
      else assert(record.physicalOffset >= now.commitLog.minOffset, `LOST: ${marker(record.id)} expired while hidden`);
    }
  }

  #isHidden({ id }) {
    const { topic, isRemoved } = this.messages.get(id);
    return !isRemoved && this.hidden.has(topic);
  }

  #saw(record, { nowMs, isClockBehind }) {
    const { id, place, attempt, physicalOffset } = record;
    const name = `${marker(id)} in ${place}`;
    const message = this.messages.get(id);
    assert(!message.isRemoved && !this.erased.has(id), `REVIVED: ${name}`);
    assert(!this.#isHidden(record), `SHOWN: ${name} is hidden`);
    const known = this.records.get(physicalOffset);
    if (known !== undefined) {
      // A crash can undo the expiry of log files that were not yet unlinked.
      assert(known.goneAs !== "expired with its topic", `REVIVED: ${name} had expired`);
      known.goneAs = undefined;
      return;
    }
    const isSame = (debt) => debt.id === id && debt.place === place && debt.attempt === attempt;
    const isDue = (debt) => isSame(debt) && (nowMs + SLACK_MS >= debt.dueMs || debt.seemsOlder);
    // A crash can repeat a delivery, so a debt that is paid still explains a record.
    assert(message.debts.some(isDue), `${message.debts.some(isSame) ? "EARLY" : "STRAY"}: ${name}`);
    const paid = this.owed.find((debt) => isDue(debt) && debt.isSure) ?? this.owed.findLast(isDue);
    this.owed = this.owed.filter((debt) => debt !== paid);
    // A dead letter is written at its call, and may have been hidden since.
    const written = place.startsWith("%DLQ%") && paid ? { ...paid, atMs: paid.dueMs } : { atMs: nowMs, isClockBehind };
    this.records.set(physicalOffset, { ...written, ...record });
  }

  #whyGone({ id, place, physicalOffset, atMs, seemsOlder }, { nowMs, commitLog }) {
    if (this.messages.get(id).isRemoved) return "removed";
    const { retentionMs = Infinity, retentionBytes = Infinity } = this.options;
    const { minOffset, maxOffset, fileSizeBytes } = commitLog;
    const isTooMuch = maxOffset - (physicalOffset - (physicalOffset % fileSizeBytes)) > retentionBytes;
    const isTooOld = nowMs - atMs >= retentionMs - SLACK_MS || (retentionMs < Infinity && this.hasLostSteps);
    if (physicalOffset < minOffset && (isTooMuch || isTooOld)) return "expired with its file";
    const topicMs = this.retentionsMs.get(place) ?? Infinity;
    if (nowMs - atMs >= topicMs - SLACK_MS || (topicMs < Infinity && seemsOlder)) return "expired with its topic";
    assert.fail(`LOST: ${marker(id)} in ${place} went after ${nowMs - atMs} ms`);
  }

  /** Call it when every delay has had time to pass. */
  checkPaid() {
    const unpaid = this.owed.find(({ id, isSure }) => isSure && !this.messages.get(id).isRemoved);
    assert(unpaid === undefined, `LOST: ${marker(unpaid?.id)} never came to ${unpaid?.place}`);
    this.owed = [];
  }
}
