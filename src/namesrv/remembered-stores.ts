import { errorMessage, type Logger } from "../api/index.js";
import { type Disk, isDiskFull, toStoreError } from "../os/index.js";
import type { Settlement, StoreAddress, TopicRow, WaitingRemoval } from "../remoting/index.js";
import type { MemoryFile } from "./memory-file.js";
import { MAX_TOPICS } from "./registration-body.js";

const MAX_STORES = 10_000;

export type StoreDetails = StoreAddress & { stay: string };

export interface RememberedStore {
  readonly key: string;
  details: StoreDetails;
  readonly topics: Map<string, TopicRow>;
  /** By `removalKey`, so that a call that is repeated takes the place of the first. */
  readonly removals: Map<string, WaitingRemoval>;
}

/** One store's change, as it is in the file. A store's first has `details`. */
interface Change {
  key: string;
  forget?: true;
  details?: StoreDetails;
  topics?: TopicRow[];
  dropTopics?: string[];
  removals?: WaitingRemoval[];
  dropRemovals?: string[];
}

export const storeKey = ({ storeId, brokerName }: Pick<StoreAddress, "storeId" | "brokerName">): string =>
  `${storeId} ${brokerName}`;
/** A hiding and a restore undo each other, so they share a place. */
export const removalKey = ({ action, erase, topic }: Pick<Settlement, "action" | "erase" | "topic">): string =>
  action === "hide" || action === "restore" ? `grace ${topic}` : `${action} ${erase} ${topic}`;

/** Each store that has registered and is not retired, with its topics and the removals that wait for it. */
export class RememberedStores {
  private readonly stores = new Map<string, RememberedStore>();
  private file: MemoryFile<Change> | undefined;
  private diskError: string | undefined;
  private topicCount = 0;
  private hasOverflowed = false;

  constructor(private readonly logger: Logger) {}

  /** A full disk is no error: nobody could make room by deleting a topic if the name server did not start. */
  async keepIn(dir: string, disk: Disk | undefined): Promise<void> {
    const { MemoryFile } = await import("./memory-file.js");
    this.file = new MemoryFile(dir, () => this.snapshot(), disk);
    try {
      const { changes, isTorn } = this.file.open();
      for (const change of changes) this.apply(change);
      if (isTorn) this.logger.warn({ dir }, "The last change to the remembered brokers was not written whole");
    } catch (error) {
      await this.file.close();
      if (!isDiskFull(error)) throw toStoreError(error, dir);
      this.noteDiskError(error);
    }
  }

  get(key: string): RememberedStore | undefined {
    return this.stores.get(key);
  }

  /** Without a cluster, those of all. */
  all(cluster?: string): RememberedStore[] {
    return [...this.stores.values()].filter(({ details }) => details.cluster === (cluster ?? details.cluster));
  }

  /** Why its word on absent brokers cannot be relied on. It goes on from the name server's name. */
  get weakness(): string | undefined {
    if (this.hasOverflowed) return "had no room to remember every broker's topics. Retire brokers, and restart it";
    if (this.diskError) return `cannot write its directory, so a restart makes it forget brokers: ${this.diskError}`;
    return this.file ? undefined : "has no directory, so a restart makes it forget absent brokers. Give it --dir";
  }

  /** Takes effect at once, and is durable after the next `save`. */
  change(change: Change): void {
    const store = this.stores.get(change.key);
    if (store === undefined && change.details === undefined) return;
    if (store === undefined && this.stores.size >= MAX_STORES) return void (this.hasOverflowed = true);
    const added = change.topics?.filter(([name]) => !store?.topics.has(name)).length ?? 0;
    if (added > 0 && this.topicCount + added > MAX_TOPICS) {
      this.hasOverflowed = true;
      change = { ...change, topics: change.topics!.filter(([name]) => store?.topics.has(name)) };
    }
    this.apply(change);
    this.file?.add(change);
  }

  /** Gives the disk's error, if there is one. Routes must not depend on the disk, so it never rejects. */
  async save(): Promise<string | undefined> {
    await this.file?.save().then(
      () => (this.diskError = undefined),
      (error: unknown) => this.noteDiskError(error),
    );
    return this.diskError;
  }

  async close(): Promise<void> {
    await this.save();
    const { file } = this;
    this.file = undefined;
    await file?.close();
  }

  private noteDiskError(err: unknown): void {
    if (this.diskError === undefined) this.logger.warn({ err }, "Cannot save the remembered brokers; retrying");
    this.diskError = errorMessage(err);
  }

  private apply({
    key,
    forget,
    details,
    topics = [],
    dropTopics = [],
    removals = [],
    dropRemovals = [],
  }: Change): void {
    const store: RememberedStore = this.stores.get(key) ?? {
      key,
      details: details!,
      topics: new Map(),
      removals: new Map(),
    };
    this.topicCount -= store.topics.size;
    if (forget) return void this.stores.delete(key);
    this.stores.set(key, store);
    store.details = details ?? store.details;
    for (const row of topics) store.topics.set(row[0], row);
    for (const name of dropTopics) store.topics.delete(name);
    for (const removal of removals) store.removals.set(removalKey(removal), removal);
    for (const dropped of dropRemovals) store.removals.delete(dropped);
    this.topicCount += store.topics.size;
  }

  private snapshot(): Change[] {
    return this.all().map(({ key, details, topics, removals }) => {
      return { key, details, topics: [...topics.values()], removals: [...removals.values()] };
    });
  }
}
