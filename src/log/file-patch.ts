import { viewOf } from "../format/index.js";
import { PAGE_BYTES } from "../mapped/index.js";
import type { OpenFile } from "../os/index.js";

/** A part of a file, read to be changed in the same turn, so that no append comes between. */
export class FilePatch {
  readonly view: DataView;
  /** Changes that are less than a page apart are written as one. That never fills a hole. */
  private readonly runs: [start: number, end: number][] = [];

  constructor(
    private readonly file: OpenFile,
    private readonly bytes: Buffer,
    private readonly position: number,
  ) {
    bytes.fill(0, file.read(bytes, position));
    this.view = viewOf(bytes);
  }

  set(at: number, value: number | undefined): void {
    if (value === undefined || value === this.view.getInt32(at)) return;
    this.view.setInt32(at, value);
    const last = this.runs.at(-1);
    if (last !== undefined && at - last[1] < PAGE_BYTES) last[1] = at + 4;
    else this.runs.push([at, at + 4]);
  }

  /** False if nothing has changed. */
  write(): boolean {
    for (const [start, end] of this.runs) this.file.write(this.bytes.subarray(start, end), this.position + start);
    return this.runs.length > 0;
  }
}
