import { JettisonError, quote } from "../api/index.js";
import { checkInPlace, type Disk, type OpenFile } from "../os/index.js";

/**
 * Java writes "lock" into the lock file, durably, each time it starts. We keep another word there while we have the
 * store, so after a crash of ours the file tells whether Java has run since.
 */
const JAVA_WORD = "lock";
const OUR_WORD = "jett";

export type LockWord = "java" | "ours" | "none";

export function readLockWord(disk: Disk, path: string): LockWord {
  const word = disk.readFile(path)?.toString("latin1");
  return word === JAVA_WORD ? "java" : word === OUR_WORD ? "ours" : "none";
}

export class StoreLock {
  private constructor(
    private readonly disk: Disk,
    private readonly path: string,
    private readonly file: OpenFile,
  ) {}

  static take(disk: Disk, path: string, root: string): StoreLock {
    const file = disk.open(path, "create");
    let isLocked = false;
    try {
      isLocked = file.tryLock();
    } finally {
      if (!isLocked) file.close();
    }
    if (isLocked) return new StoreLock(disk, path, file);
    throw new JettisonError(
      "STORE_LOCKED",
      `Cannot open ${quote(root)}: its lock is held. Stop the broker or program that has it open, or open it read-only.`,
    );
  }

  /** Once the file has lost its name, a second writer can lock a new one. This also fails if the store is moved. */
  checkInPlace(): void {
    checkInPlace(this.disk, this.path, this.file.stat());
  }

  async write(word: "java" | "ours"): Promise<void> {
    this.file.write(Buffer.from(word === "java" ? JAVA_WORD : OUR_WORD), 0);
    if (this.file.stat().sizeBytes > OUR_WORD.length) this.file.resize(OUR_WORD.length);
    await this.file.sync();
  }

  release(): void {
    this.file.close();
  }
}
