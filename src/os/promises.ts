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
