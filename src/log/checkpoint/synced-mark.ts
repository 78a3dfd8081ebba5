import { decodeVersioned, encodeLine } from "../../format/index.js";
import type { Disk, OpenFile } from "../../os/index.js";

const MARK_VERSION = 1;

export function readSyncedMark(disk: Disk, path: string): number {
  return Number(decodeVersioned<{ offset: string }>(path, disk.readFile(path), MARK_VERSION)?.offset ?? 0);
}

/**
 * How far the log was synced, noted after each sync. Recovery needs it to tell damage, which it must pass over, from a
 * torn tail, which it must cut. It needs no sync of its own: whichever value survives a crash was true when written.
 */
export class SyncedMark {
  private file: OpenFile | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly path: string,
  ) {}

  note(physicalOffset: number): void {
    try {
      this.write(physicalOffset);
    } catch {
      // The older value still holds.
    }
  }

  /** For when the log gets shorter, and an older value would no longer be true. */
  async reset(physicalOffset: number): Promise<void> {
    await this.write(physicalOffset).sync();
  }

  close(): void {
    this.file?.close();
    this.file = undefined;
  }

  private write(physicalOffset: number): OpenFile {
    this.file ??= this.disk.open(this.path, "create");
    // A fixed width lets each mark cover the last one exactly.
    const mark = { version: MARK_VERSION, offset: String(physicalOffset).padStart(20, "0") };
    this.file.write(encodeLine(mark), 0);
    return this.file;
  }
}
