import { isDeepStrictEqual } from "node:util";
import { JettisonError, type Logger } from "../api/index.js";
import {
  type BrokerIdentity,
  type StoreClaim,
  type StoreReport,
  type TopicRow,
  UNTOLD,
  type WaitingRemoval,
} from "../remoting/index.js";
import {
  type RememberedStore,
  type RememberedStores,
  removalKey,
  type StoreDetails,
  storeKey,
} from "./remembered-stores.js";
import type { Channel } from "./types.js";

/** Takes what brokers say of their stores, and knows which of them are here. */
export class Attendance {
  /** By store. `unconfirmed` holds the topics that the whole report under way has not named yet. */
  private readonly visits = new WeakMap<RememberedStore, { channel: Channel; unconfirmed?: Set<string> }>();
  private readonly reportingChannels = new WeakSet<Channel>();

  constructor(
    private readonly stores: RememberedStores,
    private readonly logger: Logger,
  ) {}

  isPresent(store: RememberedStore): boolean {
    return this.visits.get(store)?.channel.closed === false;
  }

  /** The broker has unregistered, and its connection may not have closed yet. */
  leave(brokerName: string, channel: Channel): void {
    for (const store of this.named(brokerName)) {
      if (this.visits.get(store)?.channel === channel) this.visits.delete(store);
    }
  }

  waitingFor(claim: StoreClaim): WaitingRemoval[] {
    const store = this.stores.get(storeKey(claim));
    return [...openRemovals([store, ...this.formerSelves(claim)]), ...(store ? [] : this.inheritedBy(claim))];
  }

  /** Gives the removals that still wait for the store. */
  async report(report: StoreReport, channel: Channel): Promise<WaitingRemoval[]> {
    const { brokerName, storeId, cluster, address, stay } = report;
    const key = storeKey(report);
    this.reportingChannels.add(channel);
    const before = this.stores.get(key);
    if (before && !report.begins && this.visits.get(before)?.channel !== channel) {
      throw new JettisonError("REMOTE_ERROR", "This store has reported on another connection. Report all of it again.");
    }
    const hasMoved = this.describe({ brokerName, storeId, cluster, address, stay });
    const store = this.stores.get(key);
    if (store === undefined) return [];
    if (before === undefined) this.stores.change({ key, removals: this.inheritedBy(report) });
    if (report.begins) this.welcome(store, report, channel);

    const changed = this.takeTopics(store, report.topics, report.ends);
    this.settle(store, report);
    // To forget that a topic is gone costs a removal that finds nothing, so a deletion waits for no disk here.
    if (hasMoved || report.settled.length > 0 || changed.some(([, incarnation]) => incarnation !== "")) {
      await this.stores.save();
    }
    return openRemovals([store]);
  }

  /** A master's registration, which is all there is to know of a broker that reports no store. */
  noteRegistration(identity: BrokerIdentity, channel: Channel, topics: Iterable<string>, isWhole: boolean): void {
    if (this.reportingChannels.has(channel)) return;
    const { brokerName, clusterName: cluster, brokerAddr: address } = identity;
    const details = { brokerName, storeId: "", cluster, address, stay: UNTOLD };
    this.describe(details);
    const store = this.stores.get(storeKey(details));
    if (store === undefined) return;
    if (!this.isPresent(store)) this.doubtStays(brokerName);
    this.visits.set(store, { channel, ...(isWhole && { unconfirmed: new Set(store.topics.keys()) }) });
    const rows = Array.from(topics, (name): TopicRow => [name, UNTOLD, "", 0]);
    this.takeTopics(store, rows, isWhole);
    void this.stores.save();
  }

  /** RocketMQ or the first release may be serving one of these stores, and notes no stay in it. */
  private doubtStays(brokerName: string): void {
    for (const store of this.named(brokerName)) {
      if (this.isPresent(store) || store.details.stay === UNTOLD) continue;
      const removals = Array.from(store.removals.values(), (removal) => ({ ...removal, stay: UNTOLD }));
      this.stores.change({ key: store.key, details: { ...store.details, stay: UNTOLD }, removals });
    }
  }

  /** True if that is news. */
  private describe(details: StoreDetails): boolean {
    const key = storeKey(details);
    const isNews = !isDeepStrictEqual(this.stores.get(key)?.details, details);
    if (isNews) this.stores.change({ key, details });
    return isNews;
  }

  private welcome(store: RememberedStore, claim: StoreClaim, channel: Channel): void {
    this.visits.set(store, { channel, unconfirmed: new Set(store.topics.keys()) });
    const predecessor = this.named(claim.brokerName).filter((one) => !one.details.storeId && !this.isPresent(one));
    for (const { key, removals } of [...predecessor, ...this.formerSelves(claim)]) {
      this.stores.change({ key: store.key, removals: [...removals.values()] });
      this.stores.change({ key, forget: true });
    }
  }

  /** The same store under the names that its broker had before. */
  private formerSelves({ brokerName, storeId, ownStays }: StoreClaim): RememberedStore[] {
    return this.stores.all().filter((store) => {
      const { details } = store;
      const isRenamed = details.storeId === storeId && details.brokerName !== brokerName;
      return isRenamed && ownStays.includes(details.stay) && !this.isPresent(store);
    });
  }

  /** For a restored store that is new here. They go on waiting for the old one too, whose disk may still have the data. */
  private inheritedBy({ brokerName, restoredFrom = [] }: StoreClaim): WaitingRemoval[] {
    return this.named(brokerName).flatMap((store) => {
      const { storeId } = store.details;
      const removals = restoredFrom.includes(storeId) ? openRemovals([store]) : [];
      return removals.map((removal) => ({ inheritedFrom: storeId, ...removal }));
    });
  }

  private named(brokerName: string): RememberedStore[] {
    return this.stores.all().filter(({ details }) => details.brokerName === brokerName);
  }

  /** Gives the rows that are news. */
  private takeTopics(store: RememberedStore, rows: readonly TopicRow[], ends: boolean): TopicRow[] {
    const { unconfirmed } = this.visits.get(store)!;
    for (const [name] of rows) unconfirmed?.delete(name);
    const dropTopics = ends ? [...(unconfirmed ?? [])] : [];
    if (ends) unconfirmed?.clear();
    const topics = rows.flatMap(([name, incarnation, state, restoredSeq]): TopicRow[] => {
      const known = store.topics.get(name);
      if (known?.[1] === incarnation && known[2] === state && known[3] === restoredSeq) return [];
      // Copies: a piece cut from a request's text would keep all of that text in memory.
      return [[Buffer.from(name).toString(), Buffer.from(incarnation).toString(), state, restoredSeq]];
    });
    if (topics.length + dropTopics.length > 0) this.stores.change({ key: store.key, topics, dropTopics });
    return topics;
  }

  private settle({ key, details, removals }: RememberedStore, { settled }: StoreReport): void {
    for (const settlement of settled) {
      const removal = removals.get(removalKey(settlement));
      if (removal?.id !== settlement.id) continue;
      const { problem } = settlement;
      if (problem === undefined) this.stores.change({ key, dropRemovals: [removalKey(removal)] });
      else this.stores.change({ key, removals: [{ ...removal, problem }] });
      this.logger[problem ? "warn" : "info"]({ ...details, ...settlement }, "A broker has answered a waiting removal");
    }
  }
}

/** One that the broker has refused is never offered again: its reason may lapse, long after anyone wants it. */
function openRemovals(stores: readonly (RememberedStore | undefined)[]): WaitingRemoval[] {
  return stores.flatMap((store) => [...(store?.removals.values() ?? [])]).filter(({ problem }) => !problem);
}
