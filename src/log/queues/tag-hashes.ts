import {
  EXT_ADDRESS_HIGH_WORD,
  EXT_ENTRY,
  EXT_ENTRY_BYTES,
  FILLER_SIZE,
  QUEUE_ENTRY,
  QUEUE_ENTRY_BYTES,
  readInt64,
} from "../../format/index.js";
import type { MappedFileQueue } from "../../mapped/index.js";
import { Pacer, withFile, withFileAsync } from "../../os/index.js";
import type { Environment } from "../environment.js";
import { FilePatch } from "../file-patch.js";
import type { ConsumeQueue } from "./consume-queue.js";
import { unlessRemoved } from "./queue-sync.js";

/** Small, since a chunk is read and written back in one turn, and each of its entries may cost a read of the log. */
const CHUNK_BYTES = 128 * QUEUE_ENTRY_BYTES;
/** Stands for the record of an extension entry to which no queue entry leads any more. */
const UNKNOWN_OFFSET = -1;

export interface TagChoice {
  /** A quick test of the record's place, before its hash is looked for. */
  mayBeDead(physicalOffset: number): boolean;
  /** Asked for each hash that passed, with the file that has it. */
  isDead(physicalOffset: number, path: string): boolean;
}

/** Finds the hashes of dead messages' tags in the files of queues that live on, and clears them. Appends go on. */
export class TagHashes {
  readBytes = 0;
  readFiles = 0;
  private readonly pacer: Pacer;
  private readonly unsynced = new Set<string>();

  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "health">,
    private readonly mode: "look" | "clear" | "clear-and-sync-all",
  ) {
    this.pacer = new Pacer(env.clock);
  }

  /** What it clears is durable when it resolves. */
  async walk(queue: ConsumeQueue, choice: TagChoice): Promise<void> {
    const { files } = queue.entries;
    const extFiles = queue.ext.files;
    // Listed first, so that each of these has its queue entries by the time that those are read.
    const extBases = extFiles.list();
    let firstAddress = Infinity;
    await this.forEachChunk(queue, files, files.list(), (patch, offset) => {
      const { view } = patch;
      for (let at = 0; at < view.byteLength; at += QUEUE_ENTRY_BYTES) {
        const sizeBytes = view.getInt32(at + QUEUE_ENTRY.sizeBytes);
        if (sizeBytes === 0 && offset + at >= queue.nextOffset * QUEUE_ENTRY_BYTES) return Infinity;
        if (sizeBytes === FILLER_SIZE) continue;
        const physicalOffset = readInt64(view, at + QUEUE_ENTRY.physicalOffset);
        const codeAt = at + QUEUE_ENTRY.tagsCode;
        const highWord = view.getInt32(codeAt);
        const address = highWord < -1 ? (highWord - EXT_ADDRESS_HIGH_WORD) * 2 ** 32 + view.getUint32(codeAt + 4) : -1;
        if (address >= 0) firstAddress = Math.min(firstAddress, address);
        if (!choice.mayBeDead(physicalOffset)) continue;
        if (address >= 0) {
          this.edit(extFiles, address, EXT_ENTRY_BYTES, (entry) =>
            this.visitExt(entry, 0, () => choice.isDead(physicalOffset, extFiles.pathOf(address))),
          );
        } else if (readInt64(view, codeAt) !== 0 && choice.isDead(physicalOffset, files.pathOf(offset)))
          this.zero(patch, codeAt, 8);
      }
      return view.byteLength;
    });
    const earlier = choice.mayBeDead(UNKNOWN_OFFSET) ? extBases.filter((base) => base < firstAddress) : [];
    await this.forEachChunk(queue, extFiles, earlier, (patch, offset) => {
      let at = 0;
      while (at + EXT_ENTRY_BYTES <= patch.view.byteLength) {
        const sizeBytes = patch.view.getInt16(at + EXT_ENTRY.sizeBytes);
        if (sizeBytes < EXT_ENTRY_BYTES || offset + at >= firstAddress) return Infinity;
        this.visitExt(patch, at, () => choice.isDead(UNKNOWN_OFFSET, extFiles.pathOf(offset)));
        at += sizeBytes;
      }
      return at || Infinity;
    });
    await this.sync();
    if (this.mode !== "look") for (const each of [files, extFiles]) await this.syncRemovals(each);
  }

  /** Dropped files are removed without a sync, so a power cut could bring them back with their hashes. */
  private async syncRemovals(files: MappedFileQueue): Promise<void> {
    const [firstBase = 0] = files.list();
    if (firstBase > 0) await unlessRemoved(this.env.disk.syncDirectory(files.directory));
  }

  /** The time goes too. That marks the entry as cleared, so a reader asks the record for its tag. */
  private visitExt(patch: FilePatch, at: number, isDead: () => boolean): void {
    if (readInt64(patch.view, at + EXT_ENTRY.tagsCode) !== 0 && isDead())
      this.zero(patch, at + EXT_ENTRY.tagsCode, EXT_ENTRY.bitmapBytes - EXT_ENTRY.tagsCode);
  }

  private zero(patch: FilePatch, at: number, lengthBytes: number): void {
    for (let word = 0; word < lengthBytes && this.mode !== "look"; word += 4) patch.set(at + word, 0);
  }

  /** `visit` gives how far on the next chunk of that file begins. */
  private async forEachChunk(
    queue: ConsumeQueue,
    files: MappedFileQueue,
    bases: readonly number[],
    visit: (patch: FilePatch, offset: number) => number,
  ): Promise<void> {
    const { health } = this.env;
    for (const base of bases) {
      this.readFiles += 1;
      for (let offset = base; offset < base + files.fileSizeBytes;) {
        if (this.pacer.isDue) await this.pacer.giveWay();
        if (this.mode === "look") health.checkOpen();
        else health.checkWritable();
        // Invariant: no `await` lies between this check and the write. The path may come to be a new topic's.
        if (queue.isDetached) return;
        offset += this.edit(files, offset, CHUNK_BYTES, (patch) => visit(patch, offset)) ?? Infinity;
      }
    }
  }

  /** Undefined if the file has been removed. */
  private edit<T>(files: MappedFileQueue, offset: number, bytes: number, use: (patch: FilePatch) => T): T | undefined {
    const [path, position] = [files.pathOf(offset), offset - files.baseOf(offset)];
    const { disk } = this.env;
    if (disk.stat(path) === undefined || position + EXT_ENTRY_BYTES > files.fileSizeBytes) return undefined;
    return withFile(disk, path, this.mode === "look" ? "read" : "write", (file) => {
      const patch = new FilePatch(file, Buffer.allocUnsafe(Math.min(bytes, files.fileSizeBytes - position)), position);
      this.readBytes += patch.view.byteLength;
      const result = use(patch);
      if (patch.write() || this.mode === "clear-and-sync-all") this.unsynced.add(path);
      return result;
    });
  }

  private async sync(): Promise<void> {
    const { disk, health } = this.env;
    for (const path of this.unsynced) {
      // The pages that failed may also hold live entries, which a later sync would now pass over.
      await unlessRemoved(
        withFileAsync(disk, path, "write", (file) => file.sync().catch((error) => Promise.reject(health.fail(error)))),
      );
      this.unsynced.delete(path);
    }
  }
}
