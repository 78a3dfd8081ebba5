import { JettisonError, quote } from "../api/index.js";
import { LAYOUT, type Paths } from "../format/index.js";
import { type Disk, syncAncestors, withFileAsync } from "../os/index.js";
import { checkOutside, namesIn, notEmpty, toWriteError } from "./directories.js";

const STORE_NAMES: readonly string[] = Object.values(LAYOUT);

/**
 * Where a store is being restored. Invariant: from before its first file until it is whole and durable, it has a mark,
 * and no store opens where there is one. The directory may be a mount point, so it cannot be renamed into place.
 */
export class RestoreDirectory {
  constructor(
    private readonly disk: Disk,
    private readonly paths: Paths,
  ) {}

  /** Refuses all but an empty directory, and what a restore has left. True for the latter. */
  check(backupDir: string): boolean {
    const { disk, paths } = this;
    checkOutside(disk, paths.root, backupDir);
    const names = namesIn(disk, paths.root);
    const isLeftOver = names.includes(LAYOUT.restoring) && names.every((name) => STORE_NAMES.includes(name));
    if (names.length > 0 && !isLeftOver) throw notEmpty(paths.root);
    return isLeftOver;
  }

  /** If the work fails, what it wrote is removed. */
  async fill(backupDir: string, work: () => Promise<void>): Promise<void> {
    const { disk, paths } = this;
    try {
      const isLeftOver = this.check(backupDir);
      disk.makeDirectory(paths.root);
      // Not "create" for a mark that was there: its restore may have finished just now.
      await withFileAsync(disk, paths.restoring, isLeftOver ? "write" : "create", async (mark) => {
        if (!mark.tryLock() || mark.stat().links === 0)
          throw new JettisonError("STORE_LOCKED", `Another restore is filling ${quote(paths.root)}. Wait for it.`);
        // A store may have been made here between the check and the mark.
        if (!isLeftOver && this.storeNames().length > 0) {
          await this.unmark();
          throw notEmpty(paths.root);
        }
        await this.fillMarked(work);
      });
    } catch (error) {
      throw toWriteError(error, paths.root);
    }
  }

  private async fillMarked(work: () => Promise<void>): Promise<void> {
    try {
      await syncAncestors(this.disk, this.paths.restoring);
      await this.clear();
      await work();
    } catch (error) {
      // If this fails too, the mark stays.
      await this.clear()
        .then(() => this.unmark())
        .catch(() => {});
      throw error;
    }
    await this.unmark();
  }

  private storeNames(): string[] {
    return namesIn(this.disk, this.paths.root).filter(
      (name) => name !== LAYOUT.restoring && STORE_NAMES.includes(name),
    );
  }

  private async clear(): Promise<void> {
    const { disk, paths } = this;
    for (const path of this.storeNames().map((name) => `${paths.root}/${name}`))
      await (disk.stat(path)?.isDirectory ? disk.removeTree(path) : disk.unlink(path));
    await disk.syncDirectory(paths.root);
  }

  private async unmark(): Promise<void> {
    await this.disk.unlink(this.paths.restoring);
    await this.disk.syncDirectory(this.paths.root);
  }
}
