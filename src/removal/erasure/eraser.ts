import type { LimitFunction } from "p-limit";
import type { Reclaimed, StoreStats } from "../../api/index.js";
import type { Catalog, JournalEntry } from "../../catalog/index.js";
import type { Environment } from "../../log/index.js";
import { retryUntilDone } from "../../mapped/index.js";
import { defer, type Deferred, unwatched } from "../../os/index.js";
import type { ErasurePass } from "./erasure-pass.js";

type Outcome = NonNullable<Reclaimed["erasure"]>;

/** Works off, in the background, the erasures that the journal has as asked for. Those that wait share one pass. */
export class Eraser {
  private running: Promise<void> | undefined;
  private pass: ErasurePass | undefined;
  private waiters: { topic: string; seq: number; outcome: Deferred<Outcome> }[] = [];
  private readonly finished = { erasedBytes: 0, freedBytes: 0 };

  constructor(
    private readonly env: Pick<Environment, "pool" | "disk" | "clock" | "logger" | "health">,
    private readonly catalog: Pick<Catalog, "commit" | "line" | "ledger" | "pendingErasures">,
    private readonly newPass: () => ErasurePass,
    /** Shared with packing, which would otherwise copy a record that is being erased. */
    private readonly rewrites: LimitFunction,
  ) {}

  /** With `isResuming`, the first pass goes on from where an earlier process stopped. */
  start(isResuming = false): void {
    if (this.catalog.pendingErasures.size > 0) this.running ??= unwatched(this.run(isResuming));
  }

  /** For the erasure that was just committed. */
  whenErased(topic: string): Promise<Outcome> {
    const outcome = defer<Outcome>();
    this.waiters.push({ topic, seq: this.catalog.ledger.of(topic).eraseSeq, outcome });
    return outcome.promise;
  }

  async idle(): Promise<void> {
    while (this.running !== undefined) await this.running;
  }

  get stats(): StoreStats["erasure"] {
    const { pass, finished } = this;
    return {
      pendingTopics: this.catalog.pendingErasures.size,
      ...(pass?.progress ?? { scannedBytes: 0, totalBytes: 0 }),
      erasedBytes: finished.erasedBytes + (pass ? sum(pass.erasedBytes.values()) : 0),
      freedBytes: finished.freedBytes + (pass?.freedBytes ?? 0),
    };
  }

  private async run(isResuming: boolean): Promise<void> {
    const { clock, health } = this.env;
    try {
      // The deletion's reply goes first.
      await clock.nextTurn();
      for (let resumes = isResuming; this.catalog.pendingErasures.size > 0; resumes = false) {
        health.checkWritable();
        await this.rewrites(() => this.runPass((this.pass = this.newPass()), resumes));
      }
    } catch (error) {
      for (const { outcome } of this.waiters.splice(0)) outcome.reject(error);
      throw error;
    } finally {
      this.pass = this.running = undefined;
    }
  }

  private async runPass(pass: ErasurePass, resumes: boolean): Promise<void> {
    const { pool, health, disk, logger } = this.env;
    const { throughSeq, targets } = pass;
    const entries = Array.from(targets.keys(), (topic): JournalEntry => ({ kind: "erased", topic, throughSeq }));
    await retryUntilDone(pool, health.writesEnded, async () => {
      if (resumes) pass.resume();
      resumes = false;
      await pass.run();
      await this.catalog.line.run(() => this.catalog.commit(entries));
    });
    disk.reached?.("erased");

    const { freedBytes, holesSupported, damagedBytes } = pass;
    const erasedBytes = sum(pass.erasedBytes.values());
    this.finished.erasedBytes += erasedBytes;
    this.finished.freedBytes += freedBytes;
    this.pass = undefined;
    logger.info({ topics: [...targets.keys()], erasedBytes, freedBytes, holesSupported, damagedBytes }, "Erased");
    this.waiters = this.waiters.filter(({ topic, seq, outcome }) => {
      if (seq > throughSeq) return true;
      const ownBytes = pass.erasedBytes.get(topic) ?? 0;
      // A freed block may have held several topics, so each gets its share.
      const share = erasedBytes === 0 ? 1 / targets.size : ownBytes / erasedBytes;
      const ownFreedBytes = Math.round(freedBytes * share);
      outcome.resolve({ erasedBytes: ownBytes, freedBytes: ownFreedBytes, holesSupported, damagedBytes });
      return false;
    });
  }
}

function sum(values: Iterable<number>): number {
  return [...values].reduce((total, value) => total + value, 0);
}
