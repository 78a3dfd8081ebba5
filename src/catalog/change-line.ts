import pLimit from "p-limit";

interface Request {
  outcome: { reject: (reason: unknown) => void };
}

/** Whatever changes the journal or the topic table runs here: one task at a time, in the order of asking. */
export class ChangeLine {
  private readonly oneAtATime = pLimit(1);
  /** The last in line, if it is a batch that has not begun. Joining an earlier one would overtake a task. */
  private open: { apply: unknown; requests: Request[]; names: Set<string> } | undefined;

  run<T>(task: () => Promise<T>): Promise<T> {
    this.open = undefined;
    return this.oneAtATime(task);
  }

  /**
   * Requests for one `apply` that wait side by side become one task, and so share their syncs. Two for one name take
   * turns. `apply` settles each outcome. If it throws, all that are left are rejected.
   */
  join<R extends Request>(apply: (requests: R[]) => Promise<void>, request: R, names: readonly string[]): void {
    if (this.open?.apply !== apply || names.some((name) => this.open!.names.has(name))) {
      const requests: R[] = [];
      void this.run(async () => {
        if (this.open?.requests === requests) this.open = undefined;
        await apply(requests).catch((error: unknown) => requests.forEach(({ outcome }) => outcome.reject(error)));
      });
      this.open = { apply, requests, names: new Set() };
    }
    this.open.requests.push(request);
    for (const name of names) this.open.names.add(name);
  }

  /** Resolves when every change that was asked for so far has been made or refused. */
  idle(): Promise<void> {
    return this.oneAtATime(() => {});
  }
}
