import type { Region } from "../format/index.js";
import type { MappedFile, MappedFileQueue } from "../mapped/index.js";

/** Copies ranges of a stream out of its mappings. */
export class MappedCopier {
  /** One view for each mapping: V8 collects garbage in proportion to the length of the views that are made. */
  private readonly regions = new WeakMap<MappedFile, Region>();
  private last: { file: MappedFile; region: Region; baseOffset: number } | undefined;

  constructor(private readonly files: MappedFileQueue) {}

  /** The range must lie in one file, and have no hole. */
  copy(offset: number, lengthBytes: number, target: Buffer, at: number): void {
    const baseOffset = this.files.baseOf(offset);
    if (this.last?.baseOffset !== baseOffset || !this.last.file.isAvailable) {
      const file = this.files.fileAt(baseOffset);
      const region = this.regions.get(file) ?? file.region(0, file.sizeBytes);
      this.regions.set(file, region);
      this.last = { file, region, baseOffset };
    }
    target.set(this.last.region.range(offset - baseOffset, lengthBytes), at);
  }
}
