/**
 * Every call that a workload made, and what it was told. This is all that a client knows after a crash.
 *
 * Time is a counter. A call's `id` is the tick at which it began, and `end` the tick at which it returned. Its
 * `outcome` is "ok", "refused" (it had no effect) or "unknown" (it failed, or the crash came first).
 */
export class Ledger {
  tick = 0;
  calls = new Map();
  /** Since the last check. Without a power cut, even unsynced appends must be there. */
  lostPower = false;

  /** `onEvent` gets what `replay` takes, before the call is made and after it returns. */
  constructor(onEvent = () => {}) {
    this.onEvent = onEvent;
  }

  begin(fields) {
    this.onEvent(["begin", fields]);
    const call = { id: ++this.tick, end: Infinity, outcome: "unknown", durable: false, ...fields };
    this.calls.set(call.id, call);
    return call;
  }

  finish(id, fields) {
    this.onEvent(["finish", id, fields]);
    Object.assign(this.calls.get(id), fields, { end: ++this.tick });
  }

  /** What had been acknowledged by this tick is now promised to be durable. */
  durableUpTo(tick) {
    this.onEvent(["durableUpTo", tick]);
    for (const call of this.calls.values()) if (call.outcome === "ok" && call.end <= tick) call.durable = true;
  }

  replay([method, ...values]) {
    this[method](...values);
  }

  /** A copy, in which the calls under way have ended without an answer. */
  afterCrash({ lostPower }) {
    const copy = new Ledger();
    copy.tick = this.tick + 1;
    copy.lostPower = this.lostPower || lostPower;
    for (const call of this.calls.values()) {
      // A consumer offset that was only in memory goes with the process.
      const isForgotten = call.kind === "commit" && call.outcome === "ok" && !call.durable;
      const outcome = isForgotten ? "unknown" : call.outcome;
      copy.calls.set(call.id, { ...call, outcome, end: Math.min(call.end, copy.tick) });
    }
    return copy;
  }

  about(topic) {
    return [...this.calls.values()].filter((call) => call.topic === topic);
  }
}
