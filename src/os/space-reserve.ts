import { dirname } from "node:path";
import type { Disk } from "./disk.js";
import { isDiskFull } from "./health.js";
import { syncFile, withFile, withFileAsync } from "./with-file.js";

const FIRST_STEP_BYTES = 16 * 1024;

/** A file that holds disk space for the few writes that a deletion, or a start, cannot do without. */
export class SpaceReserve {
  /** Appends wait for the reserve to be whole again, or they would use up what it was kept for. */
  isShort = false;
  /** A power cut may take back blocks that are not synced, and another program may then get them. */
  private isUnsynced = false;
  private heldBytes = 0;
  private borrowers = 0;

  constructor(
    private readonly disk: Disk,
    private readonly path: string,
    private readonly wantedBytes: () => number,
  ) {}

  /**
   * Runs a write that can be repeated. While the disk is full, frees more of the reserve and runs it again. Whoever is
   * filling the disk may take what is freed, so it goes in steps, and a routine write gets half of it at most.
   */
  lend<T>(write: () => Promise<T>, isRoutine = false): Promise<T> {
    return this.keepReleased(async () => {
      for (let stepBytes = FIRST_STEP_BYTES; ; stepBytes *= 2) {
        const bytesBefore = this.heldBytes;
        try {
          return await write();
        } catch (error) {
          if (!isDiskFull(error)) throw error;
          const hasFreed = await this.release(stepBytes, isRoutine ? Math.ceil(this.wantedBytes() / 2) : 0);
          // Another borrower may have freed the last of it while this write was failing.
          if (!hasFreed && this.heldBytes >= bytesBefore) throw error;
        }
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

  /** False if there is nothing left to free. */
  async release(bytes = Infinity, keptBytes = 0): Promise<boolean> {
    const sizeBytes = this.disk.stat(this.path)?.sizeBytes ?? 0;
    if (sizeBytes <= keptBytes) return false;
    this.isShort = true;
    this.heldBytes = Math.max(keptBytes, sizeBytes - bytes);
    await withFileAsync(this.disk, this.path, "write", (file) => {
      file.resize(this.heldBytes);
      // A journaling file system gives freed blocks out again only after a commit.
      return file.sync();
    });
    return true;
  }

  /** Takes what is missing, or as much of it as there is. Never throws: `isShort` tells the outcome. */
  refill(): void {
    const wantedBytes = this.wantedBytes();
    if (this.borrowers > 0 || (this.heldBytes >= wantedBytes && !this.isShort)) return;
    try {
      withFile(this.disk, this.path, "create", (file) => {
        const { allocatedBytes, sizeBytes } = file.stat();
        const bytes = Math.min(wantedBytes, allocatedBytes + this.disk.space(this.path).freeBytes);
        if (bytes > this.heldBytes) this.isUnsynced = true;
        if (bytes > sizeBytes) file.resize(bytes);
        if (bytes > 0) file.reserve(0, bytes);
        this.heldBytes = bytes;
      });
      this.isShort = this.heldBytes < wantedBytes;
    } catch (error) {
      if (isDiskFull(error)) this.isShort = true;
    }
  }

  /** The file holds no data, so a failure loses nothing, and this can be tried again. */
  async sync(): Promise<void> {
    if (!this.isUnsynced) return;
    this.isUnsynced = false;
    try {
      await syncFile(this.disk, this.path);
      await this.disk.syncDirectory(dirname(this.path));
    } catch (error) {
      this.isUnsynced = true;
      throw error;
    }
  }
}
