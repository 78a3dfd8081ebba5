import type { Logger } from "../api/index.js";
import {
  type ConfigManager,
  ConsumerOffsetManager,
  DelayOffsetManager,
  Journal,
  type JournalLoad,
  type Ledger,
  SubscriptionGroupManager,
  type TableEnvironment,
  TopicConfigManager,
  TopicDirectory,
} from "../catalog/index.js";
import { type Paths, pathsUnder } from "../format/index.js";
import { Checkpointer, CommitLog, type FileSizes, KeyIndex, LogFlusher, Reclaimer, SyncedMark } from "../log/index.js";
import { MappedFileQueue, type MappingPool } from "../mapped/index.js";
import { Watchers } from "../messages/index.js";
import { type Clock, type Disk, Health, Serial, SpaceReserve } from "../os/index.js";
import type { Settings } from "./settings.js";

/** The parts of an open store. Recovery fills them in, and each service of the store works on them. */
export class Core {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly paths: Paths;
  readonly health: Health;
  readonly reserve: SpaceReserve;

  readonly log: CommitLog;
  readonly flusher: LogFlusher;
  readonly syncedMark: SyncedMark;
  readonly index: KeyIndex;
  readonly journal: Journal;
  readonly checkpointer: Checkpointer;
  readonly reclaimer: Reclaimer;

  readonly topicConfigs: TopicConfigManager;
  readonly offsets: ConsumerOffsetManager;
  readonly groups: SubscriptionGroupManager;
  readonly delayOffsets: DelayOffsetManager;
  readonly tables: ConfigManager[];

  readonly topics = new TopicDirectory();
  readonly watchers = new Watchers();
  /** Whatever changes the journal or the topic table runs here, one at a time. */
  readonly changes = new Serial();
  /** Where the dead records start that erasure is rewriting just now. A reader must not take them for damage. */
  rewriting: ReadonlySet<number> = new Set();

  constructor(
    readonly settings: Settings,
    readonly pool: MappingPool,
    readonly sizes: FileSizes,
    journalLoad: JournalLoad,
  ) {
    const { root, readOnly } = settings;
    const { disk, clock, logger } = pool;
    const paths = pathsUnder(root);
    [this.disk, this.clock, this.logger, this.paths] = [disk, clock, logger, paths];
    const health = (this.health = new Health(root, readOnly, logger));
    const reserve = (this.reserve = new SpaceReserve(disk, paths.reserve, () => this.wantedReserveBytes()));

    const writesExt = settings.consumeQueueExt && !readOnly;
    this.log = new CommitLog(
      new MappedFileQueue(pool, { directory: paths.commitLog, fileSizeBytes: sizes.commitLog, readOnly }),
      { pool, root, readOnly, fileSizeBytes: sizes.queue, extFileSizeBytes: sizes.ext, writesExt },
      settings.flush,
    );
    this.syncedMark = new SyncedMark(disk, paths.synced);
    this.flusher = new LogFlusher(this.log, {
      onDurable: (physicalOffset) => {
        this.syncedMark.note(physicalOffset);
        this.watchers.onDurable(physicalOffset);
      },
      onFailure: (error) => health.fail(error),
    });
    this.index = new KeyIndex(pool, paths.index, sizes.index);
    this.journal = new Journal(disk, paths.journal, journalLoad, { health, reserve });
    this.checkpointer = new Checkpointer(this);
    this.reclaimer = new Reclaimer(pool, root, health.signal);

    const environment = (isRoutine: () => boolean): TableEnvironment => {
      return { disk, clock, configDirectory: paths.config, withReserve: (write) => reserve.lend(write, isRoutine()) };
    };
    this.topicConfigs = new TopicConfigManager(environment(() => false));
    this.offsets = new ConsumerOffsetManager(environment(() => !this.offsets.hasUnsavedRemoval));
    this.groups = new SubscriptionGroupManager(environment(() => true));
    this.delayOffsets = new DelayOffsetManager(environment(() => true));
    this.tables = [this.topicConfigs, this.offsets, this.groups, this.delayOffsets];
  }

  get ledger(): Ledger {
    return this.journal.ledger;
  }

  /** Below this place in the log, the topic has no message: what was there is deleted, purged or expired. */
  floorOf(topic: string): number {
    return Math.max(this.log.minOffset, this.ledger.of(topic).records);
  }

  /** Replacing a file takes room for two new copies. Rounded, so that the reserve grows in few steps. */
  private wantedReserveBytes(): number {
    const files = [this.checkpointer, this.journal, ...this.tables];
    const copiesBytes = 2 * files.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    return this.settings.reserveBytes + Math.floor(copiesBytes / 65_536) * 65_536;
  }
}
