import type { Clock } from "../os/index.js";

/** One reference. It ends when it is released, or when a forced shutdown revokes it. */
export class Reference {
  constructor(readonly revocable: boolean) {}
}

/**
 * Something that is cleaned up exactly once: when it has been shut down and its last holder has let go.
 * The owner's own reference is implied, and `shutdown` gives it up.
 */
export abstract class ReferenceResource {
  private references: Set<Reference> | undefined;
  private shutdownAtMs: number | undefined;
  private cleaning: Promise<void> | undefined;
  private onCleanupStart: (() => void)[] | undefined;

  constructor(protected readonly clock: Clock) {}

  /** Runs at count zero, and must not reject. */
  protected abstract cleanup(): Promise<void>;

  get isAvailable(): boolean {
    return this.shutdownAtMs === undefined;
  }

  /** True from the moment that cleanup begins. */
  get isCleanedUp(): boolean {
    return this.cleaning !== undefined;
  }

  get refCount(): number {
    return (this.isAvailable ? 1 : 0) + (this.references?.size ?? 0);
  }

  /**
   * Undefined after shutdown. A reference that covers a system call must not be revocable: no one can call that off,
   * and cleaning up under it would hand it memory that belongs to something else.
   */
  protected reference(revocable: boolean): Reference | undefined {
    if (!this.isAvailable) return undefined;
    const reference = new Reference(revocable);
    (this.references ??= new Set()).add(reference);
    return reference;
  }

  hold(): Reference | undefined {
    return this.reference(true);
  }

  /** Releasing twice, or after a revocation, does nothing. */
  release(reference: Reference): void {
    if (this.references?.delete(reference)) this.cleanUpIfUnused();
  }

  protected isHeldBy(reference: Reference): boolean {
    return this.references?.has(reference) ?? false;
  }

  /** The first call refuses new holds. Any call from `intervalForciblyMs` after that one revokes those that remain. */
  shutdown(intervalForciblyMs: number): void {
    const nowMs = this.clock.monotonicMs();
    this.shutdownAtMs ??= nowMs;
    if (nowMs - this.shutdownAtMs >= intervalForciblyMs) {
      for (const reference of this.references ?? []) if (reference.revocable) this.references?.delete(reference);
    }
    this.cleanUpIfUnused();
  }

  /** Shuts down, forces the shutdown once the interval is over, and resolves when cleanup has finished. */
  async shutdownAndCleanUp(intervalForciblyMs: number): Promise<void> {
    this.shutdown(intervalForciblyMs);
    if (this.cleaning === undefined) {
      const leftMs = this.shutdownAtMs! + intervalForciblyMs - this.clock.monotonicMs();
      const timer = this.clock.after(Math.max(0, leftMs), () => this.shutdown(0), { keepAlive: true });
      await new Promise<void>((resolve) => (this.onCleanupStart ??= []).push(resolve));
      timer.cancel();
    }
    await this.cleaning;
  }

  private cleanUpIfUnused(): void {
    if (this.refCount > 0 || this.cleaning !== undefined) return;
    this.cleaning = this.cleanup();
    for (const wake of this.onCleanupStart ?? []) wake();
  }
}
