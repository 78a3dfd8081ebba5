/** Runs tasks one at a time, in the order in which they were asked for. */
export class Serial {
  private tail: Promise<unknown> = Promise.resolve();
  /** Rises with each task, so that a caller can tell whether its own is still the last in line. */
  queued = 0;

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.tail.then(task);
    this.tail = result.catch(() => {});
    this.queued += 1;
    return result;
  }

  async idle(): Promise<void> {
    await this.tail;
  }
}

export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (reason: unknown) => void;
}

/** A promise that nobody has to wait for: its rejection alone does not end the process. */
export function unwatched<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export function defer<T>(): Deferred<T> {
  const deferred = {} as Deferred<T>;
  deferred.promise = unwatched(new Promise<T>((resolve, reject) => Object.assign(deferred, { resolve, reject })));
  return deferred;
}
