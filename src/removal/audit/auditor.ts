import pLimit from "p-limit";
import type { AuditOptions, AuditResult, StoreAudit } from "../../api/index.js";
import type { Catalog } from "../../catalog/index.js";
import { TOPIC_DIRECTORIES } from "../../format/index.js";
import { type CommitLog, type Environment, type KeyIndex, LogFiles, LogScanner } from "../../log/index.js";
import { within } from "../../os/index.js";
import { callerOf } from "../common.js";
import { AuditedTopic } from "./audited-topic.js";
import { Findings } from "./findings.js";
import { searchKeyIndex, searchTagHashes } from "./search-hashes.js";
import { LogSearch } from "./search-log.js";
import { forEachFile, searchLooseFiles } from "./search-loose-files.js";

/** How long an audit that has nothing but doubts waits for the background work that may be their cause. */
const SETTLE_MS = 10_000;

const ERASING = "An erasure of the topic has not finished. Wait for it, with the store open for writing.";
const IN_TRASH = "A deleted topic's queue files are not unlinked yet. Wait, with the store open for writing.";

/** Reads a store's files for what is left of a topic's dead messages. It changes nothing, and runs one search at a time. */
export class Auditor {
  private readonly line = pLimit(1);

  constructor(
    private readonly env: Pick<Environment, "disk" | "clock" | "paths" | "pool" | "readOnly" | "health">,
    private readonly log: CommitLog,
    private readonly index: KeyIndex,
    private readonly catalog: Catalog,
    /** Resolves when nothing is being unlinked, erased or packed. */
    private readonly backgroundIdle: () => Promise<unknown>,
  ) {}

  async audit(options: AuditOptions): Promise<AuditResult> {
    const { clock } = this.env;
    const startMs = clock.nowMs();
    const store = await this.auditStore(options.topic, false);
    const receipt = { topic: options.topic, clean: store.clean, caller: callerOf(options), startMs };
    return { ...receipt, endMs: clock.nowMs(), stores: [store], notSearched: [], warnings: [] };
  }

  async auditStore(topic: string, isInUseElsewhere: boolean): Promise<StoreAudit> {
    const { clock, health, readOnly } = this.env;
    this.catalog.topics.checkOrdinary(topic, "audit");
    const search = (): Promise<StoreAudit> => this.line(() => this.search(topic, isInUseElsewhere));
    const first = await search();
    if (first.clean || first.left.length > 0 || readOnly) return first;
    // Another topic's removal leaves things that have no owner for a moment.
    await within(clock, SETTLE_MS, this.backgroundIdle(), health.signal);
    return search();
  }

  /** Files are renamed from the queues to the trash, and from `jettison/` to the log. So they are read in that order. */
  private async search(name: string, isInUseElsewhere: boolean): Promise<StoreAudit> {
    const { env, log, catalog } = this;
    const { disk, paths, pool, health, readOnly } = env;
    const topic = health.look(() => new AuditedTopic(name, isInUseElsewhere, catalog, log));
    const findings = new Findings(env);
    // Its zeros may not have reached the disk.
    if (catalog.pendingErasures.has(name)) findings.addDoubt("log", paths.commitLog, ERASING);
    // A read-only store's own view shows an erasure's next batch as done.
    const { directory, fileSizeBytes } = log.files;
    const files = readOnly ? new LogFiles(pool, { directory, fileSizeBytes, readOnly }) : log.files;
    const scan = (physicalOffset: number): LogScanner => new LogScanner(files, log.sealed, physicalOffset);

    if (topic.state !== "in-use") await this.searchQueueDirectories(name, findings);
    let trash: string[] = [];
    await findings.attempt("trash", paths.trash, async () => {
      trash = (disk.list(paths.trash) ?? []).map((entry) => `${paths.trash}/${entry.name}`);
    });
    await searchLooseFiles(env, files, topic, findings);
    await findings.attempt("log", paths.commitLog, () => new LogSearch(env, log, files, topic, findings).run());
    await searchKeyIndex(env, this.index, scan, topic, findings);
    await searchTagHashes(env, log, catalog, scan, topic, findings);
    for (const path of trash) {
      await findings.attempt("trash", path, async () => {
        if (disk.stat(path) !== undefined) findings.addDoubt("trash", path, IN_TRASH);
      });
    }
    findings.addSearched("trash", trash.length, 0);
    return { dir: paths.root, storeId: catalog.storeId.value, topicState: topic.state, ...findings.report };
  }

  private async searchQueueDirectories(name: string, findings: Findings): Promise<void> {
    const { disk, paths } = this.env;
    for (const directory of TOPIC_DIRECTORIES.map((kind) => `${paths.root}/${kind}/${name}`)) {
      await forEachFile(disk, findings, "queues", directory, (_, sizeBytes) => {
        findings.addLeft("queues", directory, "queue-files", sizeBytes);
        findings.addSearched("queues", 1, 0);
      });
    }
  }
}
