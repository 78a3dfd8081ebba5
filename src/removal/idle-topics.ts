import type { Catalog, Change, OpenTopic } from "../catalog/index.js";
import type { CommitLog, Environment } from "../log/index.js";
import { allFinished } from "../os/index.js";
import type { DeletionRequests } from "./deletion-requests.js";

/** Housekeeping looks every second. After a longer gap than this the process was frozen, and nobody could use a topic. */
const LONGEST_RUNNING_GAP_MS = 10_000;

/** A stretch of time in which a topic had this setting, and no use beyond those that `uses` counts. */
interface Silence {
  life: OpenTopic;
  idleMs: number;
  uses: number;
  /** On the monotonic clock. */
  sinceMs: number;
}

/** Deletes the topics that nobody has used for their `idleMs`. Invariant: where it cannot tell, a topic is in use. */
export class IdleTopics {
  private silences = new Map<string, Silence>();
  private lastLookMs = 0;
  private readonly consumers = new Set<() => Iterable<string>>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "health">,
    private readonly log: Pick<CommitLog, "isOwed">,
    private readonly catalog: Pick<Catalog, "topics" | "ledger" | "commit">,
    private readonly delayed: { catchUp(): Promise<void>; has(topic: string): boolean },
    private readonly deletions: Pick<DeletionRequests, "deleteIf">,
  ) {}

  /** Uses are not journaled, so the idle time of earlier runs counts only if the last one saved it as it stopped. */
  start({ isSaved }: { isSaved: boolean }): void {
    this.look();
    if (!isSaved) return;
    for (const [name, silence] of this.silences) silence.sinceMs -= this.catalog.ledger.of(name).idledMs ?? 0;
  }

  /** Whoever runs consumers names their topics here. Returns the way to stop. */
  trackConsumers(topics: () => Iterable<string>): () => void {
    this.consumers.add(topics);
    return () => this.consumers.delete(topics);
  }

  async run(): Promise<void> {
    if (this.look().length === 0) return;
    await this.delayed.catchUp();
    this.env.health.checkWritable();
    // Nothing is awaited between this look and the closing of the topics, so no call slips in between.
    await allFinished(this.look().map((name) => this.delete(name)));
  }

  /** For a store that is closing, and takes no more calls. */
  async save(): Promise<void> {
    const { ledger } = this.catalog;
    this.look();
    const nowMs = this.lastLookMs;
    const changes = ledger
      .namesWhere((topic) => topic.idleMs !== undefined)
      .flatMap((topic): Change[] => {
        const idledMs = Math.max(0, Math.floor(nowMs - (this.silences.get(topic)?.sinceMs ?? nowMs)));
        return idledMs === (ledger.of(topic).idledMs ?? 0) ? [] : [{ kind: "idled", topic, idledMs }];
      });
    await this.catalog.commit(changes);
  }

  private delete(name: string): Promise<unknown> {
    const { ledger } = this.catalog;
    const { resetSeq, idleMs } = ledger.of(name);
    const isUnchanged = (now = ledger.of(name)): boolean =>
      now.resetSeq === resetSeq && now.idleMs === idleMs && !now.protected;
    return this.deletions.deleteIf(name, { caller: "idleMs" }, isUnchanged);
  }

  /** Begins the silence anew for each topic that has been used, and gives those that have been silent long enough. */
  private look(): string[] {
    const { ledger, topics } = this.catalog;
    const nowMs = this.env.clock.monotonicMs();
    const gapMs = nowMs - this.lastLookMs;
    this.lastLookMs = nowMs;
    if (gapMs > LONGEST_RUNNING_GAP_MS) for (const silence of this.silences.values()) silence.sinceMs += gapMs;
    const names = ledger.namesWhere((topic) => topic.idleMs !== undefined && !topic.protected && !topic.kept);
    const consumed = new Set(names.length > 0 ? [...this.consumers].flatMap((topicsOf) => [...topicsOf()]) : []);
    const silences = new Map<string, Silence>();
    for (const name of names) {
      const life = topics.find(name);
      if (life === undefined || life.isSystem || consumed.has(name)) continue;
      if (this.delayed.has(name) || this.log.isOwed(name)) continue;
      const idleMs = ledger.of(name).idleMs!;
      const last = this.silences.get(name);
      const goesOn = last?.life === life && last.uses === life.uses && last.idleMs === idleMs;
      silences.set(name, goesOn ? last : { life, idleMs, uses: life.uses, sinceMs: nowMs });
    }
    this.silences = silences;
    return [...silences].flatMap(([name, { sinceMs, idleMs }]) => (nowMs - sinceMs >= idleMs ? [name] : []));
  }
}
