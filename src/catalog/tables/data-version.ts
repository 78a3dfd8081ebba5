import { asDataVersion, type DataVersionFields } from "../../format/index.js";

/** Tells one state of a table from another. Name servers and replicas compare it for equality. */
export class DataVersion {
  counter = 0;
  stateVersion = 0;

  constructor(public timestamp: number) {}

  nextVersion(nowMs: number): void {
    this.counter += 1;
    this.timestamp = nowMs;
  }

  /** Takes on the value in a table. 4.x tables may have none. */
  load(value: unknown): void {
    if (value !== undefined) Object.assign(this, asDataVersion(value));
  }

  get value(): { counter: number; timestamp: number } {
    return { counter: this.counter, timestamp: this.timestamp };
  }

  get fields(): DataVersionFields {
    return { counter: this.counter, stateVersion: this.stateVersion, timestamp: this.timestamp };
  }
}
