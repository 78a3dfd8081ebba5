import { type DeleteTopicOptions, type Grace, type Reclaimed, wasRestored } from "../api/index.js";
import { type Catalog, type Change, type GraceState, topicNotFound } from "../catalog/index.js";
import type { TopicConfig } from "../format/index.js";
import type { Environment } from "../log/index.js";
import { defer, type Deferred } from "../os/index.js";
import { callerOf } from "./common.js";
import { popRetryTopicsOf } from "./pop-retry-topics.js";

/** A crash lengthens a grace by what had passed since the last save. */
const SAVES_PER_GRACE = 100;

/** Keeps a hidden topic's delayed messages and retries, and delivers them when it is restored. */
interface Keeper {
  keep(names: readonly string[]): Promise<Change[]>;
  run(): Promise<void>;
}

/**
 * Hides topics, restores them, and tells when their time is up. Invariant: only the monotonic clock counts. A stop
 * cannot be told from a jump of the wall clock, so the time between two runs does not.
 */
export class GraceTimes {
  private readonly openedAtMs: number;
  /** When each state's `leftMs` was true, if that was in this run. */
  private readonly savedAtMs = new WeakMap<GraceState, number>();
  private readonly waiters = new Map<string, Deferred<Reclaimed>>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "logger" | "health" | "readOnly">,
    private readonly catalog: Catalog,
    private readonly keeper: Keeper,
  ) {
    const { writesEnded } = env.health;
    this.openedAtMs = env.clock.monotonicMs();
    writesEnded.addEventListener("abort", () => this.waiters.forEach(({ reject }) => reject(writesEnded.reason)));
  }

  /** Undefined unless the topic is hidden. */
  of(name: string): Grace | undefined {
    const { grace } = this.catalog.ledger.of(name);
    if (grace === undefined) return undefined;
    const { sinceMs, leftMs, erase } = grace;
    const passedMs = this.env.clock.monotonicMs() - (this.savedAtMs.get(grace) ?? this.openedAtMs);
    return { sinceMs, leftMs: this.env.readOnly ? leftMs : Math.max(0, Math.ceil(leftMs - passedMs)), erase };
  }

  /** It runs in the catalog's line, and the topics are closed. To repeat it never shortens a grace or drops an erasure. */
  async hide(topics: ReadonlyMap<string, DeleteTopicOptions>): Promise<void> {
    const { catalog, keeper } = this;
    const { clock, logger } = this.env;
    const names = [...topics.keys()].filter((name) => !catalog.ledger.hidden.has(name));
    const keeping = names.length > 0 ? await keeper.keep(names) : [];
    const states = Array.from(topics, ([name, options]): [string, GraceState] => {
      const { sinceMs = clock.nowMs(), leftMs = 0, erase = false } = this.of(name) ?? {};
      const graceMs = Math.max(options.graceMs!, leftMs);
      const grace = { sinceMs, graceMs, leftMs: graceMs, erase: erase || options.erase === true };
      return [name, { ...grace, caller: callerOf(options) }];
    });
    await this.commit(states, keeping);
    for (const [topic, grace] of states) logger.info({ topic, ...grace }, "Hid a topic until its grace time is over");
    catalog.topics.announce("fenced", names);
    await this.announce("hidden", names);
  }

  /**
   * A topic that is not hidden is no error, so that the call can be repeated. A restore that was asked for earlier
   * comes with a `check`, which may throw. It is noted even if the topic is not hidden, since its hiding may yet arrive.
   */
  async restore(name: string, check?: () => void): Promise<{ config: TopicConfig; restored: boolean }> {
    const { catalog } = this;
    const { logger } = this.env;
    catalog.topics.checkOrdinary(name, "restore");
    const outcome = await catalog.line.run(async () => {
      const config = catalog.topicConfigs.configs.get(name);
      if (config === undefined || this.of(name)?.leftMs === 0) throw topicNotFound(name);
      check?.();
      if (!check && !catalog.ledger.hidden.has(name)) return { config, restored: false };
      const along = popRetryTopicsOf(catalog, new Map([[name, config]])).map((retry) => retry.name);
      const names = [name, ...along.filter((retry) => catalog.ledger.hidden.has(retry))];
      await catalog.commit(names.map((topic) => ({ kind: "grace", topic })));
      // The topic is back whatever becomes of this. Housekeeping tries again, and reports a failure.
      const delivered = this.keeper.run().catch(() => {});
      for (const topic of names) this.settle(topic, () => Promise.reject(wasRestored(topic)));
      logger.info({ topics: names }, "Restored a topic");
      await this.announce("created", names);
      return { config, restored: true, delivered };
    });
    await outcome.delivered;
    return outcome;
  }

  /** The hidden topics whose time is up. */
  due(): string[] {
    return [...this.catalog.ledger.hidden].filter((name) => this.of(name)!.leftMs === 0);
  }

  /** Notes the time that has passed: for each topic where that is worth it, or for all. It runs in the catalog's line. */
  async save({ all }: { all: boolean }): Promise<void> {
    await this.commit(this.unsaved(all ? 0 : 1 / SAVES_PER_GRACE), []);
  }

  get needsSave(): boolean {
    return this.unsaved(1 / SAVES_PER_GRACE).length > 0;
  }

  whenReclaimed(name: string): Promise<Reclaimed> {
    const { writesEnded } = this.env.health;
    if (!this.waiters.has(name)) this.waiters.set(name, defer());
    if (writesEnded.aborted) this.waiters.get(name)!.reject(writesEnded.reason);
    return this.waiters.get(name)!.promise;
  }

  /** The grace is over, and whoever waits for the topic to be reclaimed gets this outcome. */
  settle(name: string, outcome: () => Promise<Reclaimed>): void {
    const waiter = this.waiters.get(name);
    this.waiters.delete(name);
    if (waiter !== undefined) outcome().then(waiter.resolve, waiter.reject);
  }

  private unsaved(leastShare: number): [string, GraceState][] {
    const { ledger } = this.catalog;
    return [...ledger.hidden].flatMap((name): [string, GraceState][] => {
      const saved = ledger.of(name).grace!;
      const { leftMs } = this.of(name)!;
      return saved.leftMs - leftMs > leastShare * saved.graceMs ? [[name, { ...saved, leftMs }]] : [];
    });
  }

  private async commit(states: [string, GraceState][], others: Change[]): Promise<void> {
    const stamp = (): void => states.forEach(([, grace]) => this.savedAtMs.set(grace, this.env.clock.monotonicMs()));
    // Also before, since the ledger has the states a moment before the commit resolves.
    stamp();
    await this.catalog.commit([
      ...states.map(([topic, grace]): Change => ({ kind: "grace", topic, grace })),
      ...others,
    ]);
    stamp();
  }

  /** RocketMQ's name servers read a broker's topics again only if their data version has changed. */
  private async announce(kind: "hidden" | "created", names: string[]): Promise<void> {
    const { topicConfigs, topics } = this.catalog;
    for (const name of names) topicConfigs.updateTopicConfig(topicConfigs.configs.get(name)!);
    // The change stands without the table, which housekeeping saves if this fails.
    await topicConfigs.persist().catch(() => {});
    topics.announce(kind, names);
  }
}
