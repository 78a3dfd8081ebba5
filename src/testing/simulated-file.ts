import type { FileStatus, Mapping, OpenFile } from "../os/index.js";
import { BLOCK_BYTES } from "./file-content.js";
import type { Inode } from "./inode.js";
import { type DiskCall, type Operations, systemError } from "./operations.js";

/** What an open file and a mapping have in common: they end once, and not while one of their calls is pending. */
abstract class Handle {
  #ended = false;
  #pendingCalls = 0;

  constructor(
    protected readonly operations: Operations,
    protected readonly inode: Inode,
    protected readonly path: string,
  ) {}

  protected violation(problem: string): Error {
    const description = `${this.path}: ${problem}`;
    if (!this.operations.crashed) this.inode.volume.violations.push(description);
    return new Error(description);
  }

  protected checkUsable(call: string): void {
    if (this.#ended) throw this.violation(`${call} was called after it was closed or unmapped`);
  }

  protected end(call: string): void {
    this.checkUsable(call);
    if (this.#pendingCalls > 0) throw this.violation(`${call} was called while another call was pending`);
    this.#ended = true;
  }

  protected async whilePending<T>(call: string, run: () => Promise<T>): Promise<T> {
    this.checkUsable(call);
    this.#pendingCalls++;
    try {
      return await run();
    } finally {
      this.#pendingCalls--;
    }
  }

  protected syncBytes(call: DiskCall, start: number, end: number): Promise<void> {
    return this.whilePending(call, () =>
      this.operations.run(call, this.path, () => {
        this.inode.noticeMappedWrites(start, end);
        const { stamp } = this.inode.content;
        return (fails) => this.inode.content.finishSync(start, end, stamp, fails);
      }),
    );
  }
}

export class SimulatedFile extends Handle implements OpenFile {
  #holdsLock = false;

  constructor(
    operations: Operations,
    inode: Inode,
    path: string,
    private readonly abilities: { write: boolean; punchHoles: boolean },
  ) {
    super(operations, inode, path);
    inode.openCount++;
  }

  stat(): FileStatus {
    this.#begin("stat");
    return this.inode.status();
  }

  read(target: Uint8Array, position: number): number {
    this.#begin("read");
    return this.inode.read(target, position);
  }

  write(source: Uint8Array, position: number): void {
    this.#checkWritable("write");
    const writePart = (): unknown =>
      this.inode.write(source.subarray(0, this.operations.random.below(source.length)), position);
    this.#begin("write", writePart);
    if (!this.inode.write(source, position)) throw systemError("ENOSPC", "write", this.path);
  }

  resize(sizeBytes: number): void {
    this.#checkWritable("resize");
    this.#begin("resize");
    this.inode.resize(sizeBytes);
  }

  reserve(position: number, lengthBytes: number): void {
    this.#checkWritable("reserve");
    this.#begin("reserve");
    // A mapped write that changes no byte dirties its page too. We cannot see one, but this is where it will begin.
    this.inode.content.markDirty(Math.floor(position / BLOCK_BYTES));
    const end = position + lengthBytes;
    if (this.inode.allocate(position, end) < end) throw systemError("ENOSPC", "reserve", this.path);
    if (end > this.inode.content.sizeBytes) this.inode.resize(end);
  }

  async punchHole(position: number, lengthBytes: number): Promise<boolean> {
    this.#checkWritable("punchHole");
    return this.whilePending("punchHole", () =>
      this.operations.run("punchHole", this.path, () => (fails) => {
        if (this.abilities.punchHoles && !fails) this.inode.punch(position, position + lengthBytes);
        return this.abilities.punchHoles;
      }),
    );
  }

  setModified(timeMs: number): void {
    this.#begin("setModified");
    this.inode.noticeMappedWrites(0, Infinity);
    this.inode.modifiedMs = timeMs;
  }

  sync(): Promise<void> {
    return this.syncBytes("sync", 0, Infinity);
  }

  tryLock(): boolean {
    this.#begin("tryLock");
    if (this.inode.locked) return false;
    this.inode.locked = this.#holdsLock = true;
    return true;
  }

  map(sizeBytes: number, options: { writable: boolean }): Mapping {
    if (options.writable) this.#checkWritable("map");
    this.#begin("map");
    if (sizeBytes <= 0) throw systemError("EINVAL", "map", this.path);
    const memory = this.inode.map(this.path, sizeBytes, options.writable).subarray(0, sizeBytes);
    return new SimulatedMapping(this.operations, this.inode, this.path, memory);
  }

  close(): void {
    this.end("close");
    if (this.#holdsLock) this.inode.locked = false;
    this.inode.openCount--;
    this.inode.freeIfUnused();
  }

  #begin(call: DiskCall, whenFailing?: () => void): void {
    this.checkUsable(call);
    this.operations.begin(call, this.path, whenFailing);
  }

  #checkWritable(call: DiskCall): void {
    if (!this.abilities.write) throw systemError("EBADF", call, this.path);
  }
}

class SimulatedMapping extends Handle implements Mapping {
  constructor(
    operations: Operations,
    inode: Inode,
    path: string,
    private readonly memory: Buffer,
  ) {
    super(operations, inode, path);
  }

  view(position: number, lengthBytes: number): Buffer {
    this.checkUsable("view");
    const end = position + lengthBytes;
    if (!(position >= 0 && end >= position && end <= Math.min(this.memory.length, this.inode.content.sizeBytes))) {
      throw this.violation(`a view of ${position} to ${end} lies outside the mapping or the file`);
    }
    return this.memory.subarray(position, end);
  }

  sync(position: number, lengthBytes: number): Promise<void> {
    return this.syncBytes("syncRange", position, position + lengthBytes);
  }

  prefault(): Promise<void> {
    return this.whilePending("prefault", () => this.operations.latency());
  }

  async unmap(): Promise<void> {
    this.unmapNow();
    await this.operations.latency();
  }

  unmapNow(): void {
    this.end("unmap");
    this.inode.unmap();
  }
}
