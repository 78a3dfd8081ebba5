import type { Region } from "../format/index.js";
import type { MappedFile } from "../mapped/index.js";
import type { LogFiles } from "./packed/log-files.js";
import type { PackedLayout } from "./packed/packed-layout.js";

/** Copies ranges of a stream out of its mappings. */
export class MappedCopier {
  /** One view for each mapping: V8 collects garbage in proportion to the length of the views that are made. */
  private readonly regions = new WeakMap<MappedFile, Region>();
  private last: { file: MappedFile; region: Region; baseOffset: number; layout: PackedLayout | undefined } | undefined;

  constructor(private readonly files: LogFiles) {}

  /** The range must lie in one file, and have no hole. */
  copy(offset: number, lengthBytes: number, target: Buffer, at: number): void {
    const baseOffset = this.files.baseOf(offset);
    if (this.last?.baseOffset !== baseOffset || !this.last.file.isAvailable) {
      const file = this.files.fileAt(baseOffset);
      const region = this.regions.get(file) ?? file.region(0, file.sizeBytes);
      this.regions.set(file, region);
      this.last = { file, region, baseOffset, layout: this.files.layoutOf(baseOffset) };
    }
    const { region, layout } = this.last;
    const position = layout ? layout.positionOf(offset - baseOffset, lengthBytes) : offset - baseOffset;
    if (position === undefined) this.files.readInto(target.subarray(at, at + lengthBytes), offset);
    else target.set(region.range(position, lengthBytes), at);
  }
}
