import type { LimitFunction } from "p-limit";
import { JettisonError } from "../../api/index.js";
import type { Catalog } from "../../catalog/index.js";
import type { RecordCursor } from "../../format/index.js";
import {
  type Checkpointer,
  type CommitLog,
  type Environment,
  forgetGoneRecords,
  PackedWriter,
  rewriteFile,
  TagHashes,
} from "../../log/index.js";
import { isAlive, type Names } from "../../messages/index.js";
import { type OpenFile, Pacer, sleep } from "../../os/index.js";
import { clearTagsOfGoneCopies } from "../erasure/dead-tags.js";
import { spentFor } from "../erasure/erased-for.js";
import { DEFAULT_BYTES_PER_SECOND } from "../erasure/erasure-pass.js";
import { keepsEntry, placeholderOf } from "../erasure/placeholder.js";

/** It syncs as it goes, since an append's own sync waits for the disk behind each of these. */
const SYNC_BYTES = { idle: 16 * 1024 * 1024, besideAppends: 1024 * 1024 };
/** What the default reserve lends to a routine write. */
const MAX_BORROWED_BYTES = 512 * 1024;
/** Erasures that never pause must not keep the space from coming back. */
const MAX_PASSES_WAITED = 8;
/** A store that has had no append for so long counts as idle. */
const QUIET_MS = 1000;
const RECORDS_PER_CLOCK_READ = 64;

type Filter = (record: RecordCursor) => boolean;

/** What packing one file would do. */
export interface Survey {
  base: number;
  /** Its records as they are stored now, and the length that it would have. */
  usedBytes: number;
  packedBytes: number;
  /** Also true if the file was still being written, as appends may have come since. */
  hasLiveRecord: boolean;
}

/** Rewrites one log file with its live records alone. They keep their offsets, so nothing else changes. */
export class Packer {
  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "logger" | "paths" | "pool" | "health" | "reserve">,
    /** Undefined if the user has set none. */
    private readonly bytesPerSecond: number | undefined,
    private readonly log: CommitLog,
    private readonly catalog: Names &
      Pick<Catalog, "raiseFormat" | "hasLatestFormat" | "pendingErasures" | "line" | "floorOf">,
    private readonly checkpointer: Pick<Checkpointer, "save">,
    /** Shared with erasure, which must not overwrite a record that is being copied. */
    private readonly rewrites: LimitFunction,
  ) {}

  /** Reads the file and changes nothing. Undefined if it has damage, which packing would hide. */
  survey(base: number): Promise<Survey | undefined> {
    return this.rewrites(() => this.copyLive(base, undefined));
  }

  /** Spares a file's first reading. Undefined where the outcome could depend on the exact figures. */
  assume(base: number, usedBytes: number, liveBytes: number): Survey | undefined {
    const hasRoom = this.env.disk.space(this.env.paths.root).freeBytes >= 2 * usedBytes;
    if (!hasRoom || liveBytes <= MAX_BORROWED_BYTES) return undefined;
    return { base, usedBytes, packedBytes: liveBytes, hasLiveRecord: true };
  }

  /** Returns the disk space that came back, and brings the survey's `hasLiveRecord` up to date. */
  async pack(survey: Survey): Promise<number> {
    const { base, packedBytes, hasLiveRecord } = survey;
    const { env, log, catalog } = this;
    const { files } = log;
    const allocatedBytes = (offset: number): number => env.disk.stat(files.pathOf(offset))?.allocatedBytes ?? 0;
    // The first release would take a packed file for damage, and its repair would blank it out.
    if (!catalog.hasLatestFormat) await catalog.raiseFormat();
    await this.letErasuresGoFirst();
    return this.rewrites(async () => {
      env.health.checkWritable();
      const modifiedMs = env.disk.stat(files.pathOf(base))?.modifiedMs;
      if (modifiedMs === undefined || base < log.keptFrom) return 0;
      const mayBorrow = packedBytes <= MAX_BORROWED_BYTES;
      if (!mayBorrow) this.checkRoomFor(packedBytes);
      let freedBytes = allocatedBytes(base);
      if (base === files.baseOf(log.endOffset)) {
        log.sealNewestFile();
        freedBytes -= allocatedBytes(log.endOffset);
      }
      // Invariant: only records below the checkpoint are dropped. Recovery numbers the queues by those above it.
      await this.checkpointer.save();
      const write = async (file: OpenFile): Promise<boolean> => {
        const copied = await this.copyLive(base, file);
        survey.hasLiveRecord = copied?.hasLiveRecord ?? true;
        return copied !== undefined && copied.packedBytes < copied.usedBytes;
      };
      const rewrite = (): Promise<boolean> => rewriteFile(env, log, { base, modifiedMs }, write);
      // On a full disk, a file with little alive needs no more than the reserve, and makes room for the others.
      const isPacked = await (mayBorrow ? env.reserve.lend(rewrite, hasLiveRecord) : rewrite());
      return isPacked ? Math.max(0, freedBytes - allocatedBytes(base)) : 0;
    });
  }

  /** For a backup: packs what the file has below `endOffset` into another file. False if it is damaged or gone. */
  async copyTo(file: OpenFile, base: number, endOffset: number, isLeftOut: Filter): Promise<boolean> {
    return (await this.rewrites(() => this.copyLive(base, file, endOffset, isLeftOut))) !== undefined;
  }

  /** They overwrite what packing would only unlink. */
  private async letErasuresGoFirst(): Promise<void> {
    const { catalog } = this;
    for (let passes = 0; passes < MAX_PASSES_WAITED && catalog.pendingErasures.size > 0; passes++) {
      // Once the store closes, no erasure will come.
      this.env.health.checkWritable();
      await catalog.line.idle();
      await this.rewrites(() => this.env.clock.nextTurn());
    }
  }

  /** To try all the same would fill the disk, and have appends refused. */
  private checkRoomFor(bytes: number): void {
    const { freeBytes } = this.env.disk.space(this.env.paths.root);
    if (bytes <= freeBytes) return;
    throw new JettisonError(
      "DISK_FULL",
      `Packing a log file needs ${bytes} bytes of disk space, and ${freeBytes} are free. Free some space.`,
    );
  }

  /** Clears the key and tag hashes of what was dropped from these files. If a crash comes first, an erasure does. */
  async forgetDropped(bases: readonly number[]): Promise<void> {
    const { env, log } = this;
    if (bases.length === 0) return;
    const packed = new Set(bases);
    const range = {
      fromOffset: bases[0]!,
      toOffset: bases.at(-1)! + log.files.fileSizeBytes,
      includes: (offset: number) => packed.has(log.files.baseOf(offset)),
    };
    await forgetGoneRecords(env, log, range);
    await clearTagsOfGoneCopies(new TagHashes(env, "clear"), log, this.catalog, range);
  }

  /** Gives how far ahead of its pace a reading is. The default pace is for the appends' sake, so it ends when they do. */
  private newPace(): (readBytes: number) => number {
    const { log, bytesPerSecond } = this;
    const { clock } = this.env;
    let start = { atMs: clock.monotonicMs(), readBytes: 0 };
    let lastAppend = { atMs: -Infinity, endOffset: log.endOffset };
    return (readBytes) => {
      const atMs = clock.monotonicMs();
      if (log.endOffset !== lastAppend.endOffset) lastAppend = { atMs, endOffset: log.endOffset };
      if (bytesPerSecond === undefined && atMs - lastAppend.atMs > QUIET_MS) start = { atMs, readBytes };
      const dueMs = (1000 * (readBytes - start.readBytes)) / (bytesPerSecond ?? DEFAULT_BYTES_PER_SECOND);
      return dueMs - (atMs - start.atMs);
    };
  }

  private async copyLive(
    base: number,
    file: OpenFile | undefined,
    endOffset = this.log.endOffset,
    isLeftOut?: Filter,
  ): Promise<Survey | undefined> {
    const { log, catalog } = this;
    const { clock, health, logger } = this.env;
    const { files } = log;
    const writer = new PackedWriter(base, file);
    const pacer = new Pacer(clock);
    const scanner = log.scan(base);
    const end = Math.min(endOffset, base + files.fileSizeBytes);
    const expiredBelow = (topic: string): number => catalog.ledger.of(topic).records;
    const earlyMsAt = this.newPace();
    const idleEnd = log.endOffset;
    let [readBytes, syncedBytes, hasLiveRecord] = [0, 0, end < base + files.fileSizeBytes];
    let damagedOffset = files.layoutOf(base)?.isDamaged ? base : undefined;
    for (
      let count = 1;
      scanner.nextBelow(end, (offset) => (damagedOffset = offset)) && damagedOffset === undefined;
      count++
    ) {
      const { record } = scanner;
      readBytes += record.sizeBytes;
      const isWanted = isLeftOut?.(record) !== true;
      if (isWanted && isAlive(record, catalog) && spentFor(record, expiredBelow, catalog, log) === undefined) {
        writer.keep(record);
        hasLiveRecord = true;
      } else if (isWanted && keepsEntry(record, log, catalog.ledger.of(record.topic)))
        writer.keepErased(placeholderOf(record));

      if ((count % RECORDS_PER_CLOCK_READ !== 0 && record.sizeBytes < 16_384) || !pacer.isDue) continue;
      const syncBytes = log.endOffset === idleEnd ? SYNC_BYTES.idle : SYNC_BYTES.besideAppends;
      if (file !== undefined && writer.keptBytes - syncedBytes >= syncBytes) {
        syncedBytes = writer.keptBytes;
        await file.sync();
      }
      const earlyMs = earlyMsAt(readBytes);
      if (earlyMs >= 1) await sleep(clock, earlyMs, health.writesEnded);
      await pacer.giveWay();
      health.checkWritable();
    }
    if (damagedOffset !== undefined) {
      // A file that retention took meanwhile reads as damaged too.
      if (base >= log.keptFrom)
        logger.warn({ physicalOffset: damagedOffset }, "A damaged log file is not packed. Run store repair");
      return undefined;
    }
    if (file !== undefined) writer.finish();
    return {
      base,
      usedBytes: files.layoutOf(base)?.sizeBytes ?? readBytes,
      packedBytes: writer.fileBytes,
      hasLiveRecord,
    };
  }
}
