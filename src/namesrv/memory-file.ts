import { resolve } from "node:path";
import pLimit from "p-limit";
import { JettisonError, quote } from "../api/index.js";
import { checkFormatVersion, decodeLines, encodeLine } from "../format/index.js";
import { type Disk, type OpenFile, replaceFiles, syncAncestors, systemDisk, withFileAsync } from "../os/index.js";

const VERSION = 1;
const MIN_REWRITE_BYTES = 256 * 1024;

interface Line<Change> {
  version?: number;
  changes?: Change[];
}

/**
 * A list of changes, one checked line for each sync. So a power cut can tear the last line alone, which nobody was told
 * was durable, and a bad line anywhere else is damage.
 */
export class MemoryFile<Change> {
  private readonly dir: string;
  private readonly path: string;
  private readonly oneAtATime = pLimit(1);
  private lock: OpenFile | undefined;
  private unsaved: Change[] = [];
  /** Undefined while the file must be written afresh before anything is added to it. */
  private endByte: number | undefined;
  private rewrittenBytes = 0;

  constructor(
    dir: string,
    /** What all changes so far add up to. */
    private readonly snapshot: () => Change[],
    private readonly disk: Disk = systemDisk(),
  ) {
    this.dir = resolve(dir);
    this.path = `${this.dir}/brokers`;
  }

  /** Takes the directory, and gives the changes that it holds. */
  open(): { changes: Change[]; isTorn: boolean } {
    this.takeLock();
    const content = this.disk.readFile(this.path);
    if (content === undefined) return { changes: [], isTorn: false };
    const { values, firstBadByte } = decodeLines<Line<Change>>(content);
    const version = values[0]?.version;
    if (version !== undefined) checkFormatVersion(this.path, version, VERSION);
    const isTorn = firstBadByte !== undefined;
    if (version === undefined || (isTorn && content.subarray(firstBadByte, -1).includes("\n"))) {
      throw new JettisonError(
        "STORE_CORRUPT",
        `${quote(this.path)} is damaged at byte ${firstBadByte ?? 0}. Move it away to start without it. ` +
          "The removals that waited in it must then be repeated when their brokers are back.",
      );
    }
    return { changes: values.flatMap(({ changes = [] }) => changes), isTorn };
  }

  add(change: Change): void {
    // A rewrite takes the snapshot, so a disk that keeps failing piles nothing up here.
    if (this.endByte === undefined) this.unsaved = [change];
    else this.unsaved.push(change);
  }

  /** Resolves when all that was added is durable. */
  save(): Promise<void> {
    return this.oneAtATime(() => this.write());
  }

  close(): Promise<void> {
    return this.oneAtATime(() => {
      this.lock?.close();
      this.lock = undefined;
    });
  }

  private takeLock(): void {
    this.disk.makeDirectory(this.dir);
    const lock = this.disk.open(`${this.dir}/namesrv.lock`, "create");
    try {
      if (lock.tryLock()) this.lock = lock;
    } finally {
      if (this.lock === undefined) lock.close();
    }
    if (this.lock !== undefined) return;
    const remedy = "Stop it, or give this one a directory of its own.";
    throw new JettisonError("STORE_LOCKED", `Another name server is using ${quote(this.dir)}. ${remedy}`);
  }

  private async write(): Promise<void> {
    const { unsaved: changes, endByte } = this;
    if (changes.length === 0) return;
    this.unsaved = [];
    try {
      if (endByte === undefined || endByte > Math.max(MIN_REWRITE_BYTES, 2 * this.rewrittenBytes)) await this.rewrite();
      else await this.append(encodeLine({ changes }), endByte);
    } catch (error) {
      this.endByte = undefined;
      this.unsaved = changes;
      throw error;
    }
  }

  private async append(line: Buffer, endByte: number): Promise<void> {
    await withFileAsync(this.disk, this.path, "write", (file) => {
      file.write(line, endByte);
      return file.sync();
    });
    this.endByte = endByte + line.length;
  }

  private async rewrite(): Promise<void> {
    // The disk was full at the start. Whatever has come into the directory since is another name server's.
    if (this.lock === undefined && this.open().changes.length > 0) {
      void this.close();
      throw new JettisonError("STORE_LOCKED", `Another name server has used ${quote(this.dir)}. Restart this one.`);
    }
    // With an empty line at the end, damage to the last of the others does not pass for a torn write.
    const lines = [{ version: VERSION }, ...this.snapshot().map((change) => ({ changes: [change] })), {}];
    const content = Buffer.concat(lines.map(encodeLine));
    const isFirst = this.rewrittenBytes === 0;
    // What is added from here on is not in the snapshot.
    this.endByte = content.length;
    await replaceFiles(this.disk, [this.path], content);
    if (isFirst) await syncAncestors(this.disk, this.dir);
    this.rewrittenBytes = content.length;
  }
}
