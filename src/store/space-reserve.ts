import type { Disk } from "../os/disk.js";
import { withFile, withFileAsync } from "../os/with-file.js";
import { isDiskFull } from "./health.js";

/** A file that holds disk space for the few writes that a deletion, or a start, cannot do without. */
export class SpaceReserve {
  /** Appends wait for the reserve to be whole again, or they would use up what it was kept for. */
  isShort = false;
  private heldBytes = 0;
  private borrowers = 0;

  constructor(
    private readonly disk: Disk,
    private readonly path: string,
    private readonly wantedBytes: () => number,
  ) {}

  /** Runs a write that can be repeated. If the disk is full, runs it again with the reserve freed. */
  async lend<T>(write: () => Promise<T>): Promise<T> {
    return this.keepReleased(async () => {
      try {
        return await write();
      } catch (error) {
        if (!isDiskFull(error)) throw error;
        await this.release();
        return write();
      }
    });
  }

  /** Space that is freed during this work is not taken back before it ends. */
  async keepReleased<T>(work: () => Promise<T>): Promise<T> {
    this.borrowers += 1;
    try {
      return await work();
    } finally {
      this.borrowers -= 1;
      if (this.isShort) this.refill();
    }
  }

  async release(): Promise<void> {
    if (this.disk.stat(this.path) === undefined) return;
    this.isShort = true;
    this.heldBytes = 0;
    await withFileAsync(this.disk, this.path, "write", (file) => {
      file.resize(0);
      // A journaling file system gives freed blocks out again only after a commit.
      return file.sync();
    });
  }

  /** Takes what is missing, or as much of it as there is. Never throws: `isShort` tells the outcome. */
  refill(): void {
    const wantedBytes = this.wantedBytes();
    if (this.borrowers > 0 || (this.heldBytes >= wantedBytes && !this.isShort)) return;
    try {
      withFile(this.disk, this.path, "create", (file) => {
        const { allocatedBytes, sizeBytes } = file.stat();
        const bytes = Math.min(wantedBytes, allocatedBytes + this.disk.space(this.path).freeBytes);
        if (bytes > sizeBytes) file.resize(bytes);
        if (bytes > 0) file.reserve(0, bytes);
        this.heldBytes = bytes;
      });
      this.isShort = this.heldBytes < wantedBytes;
    } catch (error) {
      if (isDiskFull(error)) this.isShort = true;
    }
  }
}
