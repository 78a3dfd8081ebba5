import { type Disk, isOutOfDescriptors, type OpenFile, systemClock } from "../os/index.js";
import { Random } from "./random.js";

/** The calls that can fail. `syncRange` is a mapping's `sync`; `removeTree` shows as one `unlink` for each name. */
export type DiskCall = Exclude<keyof Disk | keyof OpenFile, "pin" | "reached" | "removeTree" | "close"> | "syncRange";

/** A moment at which a crash can fall: just before a call, or just before an asynchronous call completes. */
export interface DiskOperation {
  /** Counts from 1 on each disk. */
  number: number;
  call: DiskCall;
  /** Absolute. For an open file, the path it was opened by; for a rename, the old path. */
  path: string;
  completing: boolean;
}

export const FAULT_CODES = ["EIO", "ENOSPC", "EACCES", "EMFILE", "ENFILE"] as const;
const OPENING_CALLS: readonly DiskCall[] = ["list", "readFile", "open", "syncDirectory", "syncFileSystem"];

export interface DiskFault {
  /** EMFILE and ENFILE fail only the calls that need a new descriptor, and those then do nothing. */
  code: (typeof FAULT_CODES)[number];
  /** Default: every call. */
  when?: ((operation: DiskOperation) => boolean) | undefined;
  /** Default: until it is lifted. */
  times?: number | undefined;
}

export function systemError(code: string, call: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${call} '${path}' failed on the simulated disk`), { code, path });
}

/** How many turns of the event loop an asynchronous call takes. The rare slow one lets whole operations overtake it. */
const LATENCIES_IN_TURNS = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 5, 16];

/** Counts the calls to one disk, fails the chosen ones, and completes the asynchronous ones in a seeded order. */
export class Operations {
  count = 0;
  crashed = false;
  readonly random: Random;
  readonly listeners = new Set<(operation: DiskOperation) => void>();
  readonly faults = new Set<DiskFault>();
  #inFlight = 0;

  constructor(seed: number) {
    this.random = new Random(seed);
  }

  /** Throws the fault, if there is one, after `whenFailing` has left what such a failure leaves. */
  begin(call: DiskCall, path: string, whenFailing?: () => void): void {
    const error = this.#faultFor(this.#announce(call, path, false));
    if (error === undefined) return;
    whenFailing?.();
    throw error;
  }

  /** `start` runs now. What it returns runs when the call completes, and is told whether the call fails. */
  async run<T>(call: DiskCall, path: string, start: () => (fails: boolean) => T): Promise<T> {
    const error = this.#faultFor(this.#announce(call, path, false));
    if (error !== undefined && isOutOfDescriptors(error)) throw error;
    const complete = start();
    await this.latency();
    this.#announce(call, path, true);
    const result = complete(error !== undefined);
    if (error !== undefined) throw error;
    return result;
  }

  async latency(): Promise<void> {
    this.#inFlight++;
    for (let turnsLeft = this.random.pick(LATENCIES_IN_TURNS); turnsLeft > 0; turnsLeft--) await systemClock.nextTurn();
    this.#inFlight--;
  }

  async idle(): Promise<void> {
    do await systemClock.nextTurn();
    while (this.#inFlight > 0);
  }

  #announce(call: DiskCall, path: string, completing: boolean): DiskOperation {
    const operation = { number: this.count + 1, call, path, completing };
    if (!this.crashed) {
      this.count++;
      for (const listener of this.listeners) listener(operation);
    }
    if (this.crashed) throw systemError("EIO", `after the crash, ${call}`, path);
    return operation;
  }

  #faultFor(operation: DiskOperation): Error | undefined {
    for (const fault of this.faults) {
      if (isOutOfDescriptors(fault) && !OPENING_CALLS.includes(operation.call)) continue;
      if (fault.when !== undefined && !fault.when(operation)) continue;
      if (fault.times !== undefined && --fault.times <= 0) this.faults.delete(fault);
      return systemError(fault.code, operation.call, operation.path);
    }
    return undefined;
  }
}
