import type { QueueAddress } from "../api/index.js";
import type { Clock } from "../os/index.js";
import { entryOf } from "./maps.js";

/** Clients renew every 20 s and trust a lock for 30 s. */
const LOCK_LIFE_MS = 60_000;

interface Lock {
  clientId: string;
  expiresAtMs: number;
}

const keyOf = ({ topic, queueId }: QueueAddress): string => `${queueId}@${topic}`;

/**
 * Gives each queue to one member of a group at a time, for ordered consumption. A lock outlives its holder's
 * connection, because the holder goes on consuming until it stops trusting the lock.
 */
export class QueueLocks {
  private readonly byGroup = new Map<string, Map<string, Lock>>();

  constructor(private readonly clock: Clock) {}

  /** Takes or renews the lock. False if another client has it. */
  tryLock(group: string, queue: QueueAddress, clientId: string): boolean {
    const nowMs = this.clock.monotonicMs();
    const locks = entryOf(this.byGroup, group, () => new Map());
    const lock = locks.get(keyOf(queue));
    if (lock !== undefined && lock.clientId !== clientId && lock.expiresAtMs > nowMs) return false;
    locks.set(keyOf(queue), { clientId, expiresAtMs: nowMs + LOCK_LIFE_MS });
    return true;
  }

  isHeldBy(group: string, queue: QueueAddress, clientId: string): boolean {
    return this.byGroup.get(group)?.get(keyOf(queue))?.clientId === clientId;
  }

  unlock(group: string, queue: QueueAddress, clientId: string): void {
    if (this.isHeldBy(group, queue, clientId)) this.byGroup.get(group)!.delete(keyOf(queue));
  }

  holdsAny(group: string): boolean {
    const nowMs = this.clock.monotonicMs();
    for (const lock of this.byGroup.get(group)?.values() ?? []) if (lock.expiresAtMs > nowMs) return true;
    return false;
  }

  dropExpired(): void {
    const nowMs = this.clock.monotonicMs();
    for (const [group, locks] of this.byGroup) {
      for (const [key, lock] of locks) if (lock.expiresAtMs <= nowMs) locks.delete(key);
      if (locks.size === 0) this.byGroup.delete(group);
    }
  }
}
