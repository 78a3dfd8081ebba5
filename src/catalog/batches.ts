import type { Serial } from "../os/index.js";

interface Batch<R> {
  requests: R[];
  names: Set<string>;
  /** The line's count when this batch joined it. */
  place: number;
}

/** Gathers requests that wait side by side into one task, so that they share their syncs. */
export class Batches<R extends { outcome: { reject: (reason: unknown) => void } }> {
  private open: Batch<R> | undefined;

  constructor(
    private readonly line: Serial,
    /** Settles each request's outcome. If it throws, all that are left are rejected. */
    private readonly apply: (requests: R[]) => Promise<void>,
  ) {}

  add(request: R, names: readonly string[]): void {
    const { open } = this;
    // Joining a batch that has another task behind it would overtake that task. Two requests for one name take turns.
    const mayJoin = open?.place === this.line.queued && !names.some((name) => open.names.has(name));
    const batch = mayJoin ? open : (this.open = this.begin());
    batch.requests.push(request);
    for (const name of names) batch.names.add(name);
  }

  private begin(): Batch<R> {
    const requests: R[] = [];
    void this.line.run(async () => {
      if (this.open?.requests === requests) this.open = undefined;
      await this.apply(requests).catch((error: unknown) => requests.forEach(({ outcome }) => outcome.reject(error)));
    });
    return { requests, names: new Set(), place: this.line.queued };
  }
}
