import { setMaxListeners } from "node:events";
import type { Reclaimed } from "../../api/index.js";
import { type Clock, within } from "../../os/index.js";
import type { ReclaimState, WithTicket } from "../../remoting/index.js";

const MAX_TICKETS = 200_000;
const MAX_WAIT_MS = 30_000;

/** Lets a remote caller wait for the background work of its deletion. */
export class ReclaimTickets {
  /** So that a ticket from before a restart is not taken for a new one. */
  private readonly prefix = Math.random().toString(36).slice(2);
  private readonly work = new Map<string, Promise<Reclaimed>>();
  private readonly stopping = new AbortController();
  private issued = 0;

  constructor(private readonly clock: Clock) {
    setMaxListeners(0, this.stopping.signal);
  }

  issue<Result extends { reclaimed: Promise<Reclaimed> }>({ reclaimed, ...result }: Result): WithTicket<Result> {
    const ticket = `${this.prefix}-${this.issued}`;
    this.work.delete(`${this.prefix}-${this.issued++ - MAX_TICKETS}`);
    this.work.set(ticket, reclaimed);
    return { ...result, ticket };
  }

  async wait(ticket: string, waitMs: number): Promise<ReclaimState> {
    const work = this.work.get(ticket);
    if (work === undefined) return { state: "unknown" };
    const reclaimed = await within(this.clock, Math.min(waitMs, MAX_WAIT_MS), work, this.stopping.signal);
    return reclaimed === undefined ? { state: "pending" } : { state: "done", reclaimed };
  }

  endWaits(): void {
    this.stopping.abort();
  }
}
