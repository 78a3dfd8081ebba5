import { relative } from "node:path";
import type { Fault } from "../api/index.js";
import type { MappedFileQueue } from "../mapped/index.js";

const MAX_LISTED_FAULTS = 1000;

export class FaultList {
  readonly faults: Fault[] = [];
  readonly kinds = new Set<Fault["kind"]>();
  count = 0;
  private readonly filesWithFaults = new Set<string>();

  constructor(private readonly root: string) {}

  add(kind: Fault["kind"], path: string, offset: number, problem: string): void {
    this.count += 1;
    this.kinds.add(kind);
    this.filesWithFaults.add(path);
    if (this.faults.length < MAX_LISTED_FAULTS)
      this.faults.push({ kind, file: relative(this.root, path), offset, problem });
  }

  /** For a position in a stream of files. */
  addAt(kind: Fault["kind"], files: MappedFileQueue, offset: number, problem: string): void {
    this.add(kind, files.pathOf(offset), offset - files.baseOf(offset), problem);
  }

  /** For a fault that makes the rest of its file look wrong too. */
  addOncePerFile(kind: Fault["kind"], path: string, offset: number, problem: string): void {
    if (!this.filesWithFaults.has(path)) this.add(kind, path, offset, problem);
  }
}
