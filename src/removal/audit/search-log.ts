import { BLANK_BYTES } from "../../format/index.js";
import { type CommitLog, type Environment, type LogFiles, LogScanner, STALE_BYTES } from "../../log/index.js";
import { isAllZero } from "../../os/index.js";
import type { AuditedTopic } from "./audited-topic.js";
import type { Findings } from "./findings.js";

/** The most of the log that is read in one turn, also where it is damaged. */
const STEP_BYTES = 128 * 1024;

const DAMAGED = "It has damage, or an erasure is overwriting it. If that stays so, run store repair and erase again.";
const TORN = "A crash has left bytes beyond the log's end. Open the store for writing, and erase the topic again.";
const BEHIND_BLANK = "It has stale bytes behind its last record. Erase the topic again.";

/** Reads every record of every log file. */
export class LogSearch {
  constructor(
    private readonly env: Pick<Environment, "disk" | "paths" | "readOnly">,
    private readonly log: Pick<CommitLog, "sealed" | "endOffset">,
    /** They must show the bytes as they are. */
    private readonly files: LogFiles,
    private readonly topic: AuditedTopic,
    private readonly findings: Findings,
  ) {}

  async run(): Promise<void> {
    const { files, findings } = this;
    const { endOffset } = this.log;
    for (let base = files.list()[0] ?? Infinity; base < endOffset; base += files.fileSizeBytes)
      await findings.attempt("log", files.pathOf(base), () => this.searchFile(base, endOffset));
    if (this.env.readOnly) await this.searchBeyond(endOffset);
  }

  private async searchFile(base: number, endOffset: number): Promise<void> {
    const { files, findings } = this;
    const layout = files.layoutOf(base);
    const place = layout ? "packed-log" : "log";
    const end = Math.min(base + files.fileSizeBytes, endOffset);
    const scanner = this.scan(base);
    let isDamaged = layout?.isDamaged === true;
    while (scanner.position < end) {
      const limit = Math.min(scanner.position + STEP_BYTES, end);
      while (scanner.nextBelow(limit, () => (isDamaged = true))) this.visit(scanner, place);
      await findings.pause();
    }
    // A file that has expired meanwhile reads as damaged too.
    if (isDamaged && base >= (files.list()[0] ?? 0)) findings.addDoubt(place, files.pathOf(base), DAMAGED);
    const [blankOffset] = scanner.blankOffsets;
    const mayBeStale = !layout && blankOffset !== undefined && blankOffset < this.topic.deadBelow;
    if (mayBeStale && (await this.hasBytesFrom(base, blankOffset + BLANK_BYTES, STALE_BYTES)))
      findings.addDoubt(place, files.pathOf(base), BEHIND_BLANK);
    findings.addSearched(place, 1, layout?.sizeBytes ?? end - base);
  }

  /** A read-only store's writer may have gone on, and may have removed what it wrote since. Or it has crashed. */
  private async searchBeyond(endOffset: number): Promise<void> {
    const { files, findings } = this;
    const scanner = this.scan(endOffset);
    let recordsEnd = endOffset;
    while (scanner.next()) {
      this.visit(scanner, "log");
      findings.addSearched("log", 0, scanner.record.sizeBytes);
      recordsEnd = scanner.position;
      if (findings.isPauseDue) await findings.pause();
    }
    // A deletion does not wait for the log, so its messages can be in a torn tail.
    if (recordsEnd > this.topic.deadBelow) return;
    // RocketMQ does not zero the tail that it cuts, so one can outlast a clean stop.
    const maxBytes = this.env.disk.stat(this.env.paths.abort) === undefined ? STALE_BYTES : Infinity;
    const { position } = scanner;
    for (const base of files.list().filter((each) => each + files.fileSizeBytes > position)) {
      await findings.attempt("log", files.pathOf(base), async () => {
        // A record that has come meanwhile shows that the writer runs, and so has cut any torn tail.
        if ((await this.hasBytesFrom(base, Math.max(base, position), maxBytes)) && !this.scan(position).next())
          findings.addDoubt("log", files.pathOf(base), TORN);
      });
    }
  }

  private async hasBytesFrom(base: number, start: number, maxBytes: number): Promise<boolean> {
    const { files } = this;
    const end = Math.min(base + files.fileSizeBytes, start + maxBytes);
    const buffer = Buffer.allocUnsafe(4 * STEP_BYTES);
    for (let offset = start; offset < end; offset += buffer.length) {
      const chunk = buffer.subarray(0, Math.min(buffer.length, end - offset));
      files.readInto(chunk, offset);
      if (!isAllZero(chunk)) return true;
      await this.findings.pause();
    }
    return false;
  }

  private visit({ record, recordOffset }: LogScanner, place: "log" | "packed-log"): void {
    const { topic } = this;
    if (topic.isLeft(record))
      this.findings.addLeft(place, this.files.pathOf(recordOffset), topic.kindOf(record), record.sizeBytes);
  }

  private scan(offset: number): LogScanner {
    return new LogScanner(this.files, this.log.sealed, offset);
  }
}
