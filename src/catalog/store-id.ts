import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { decodeVersioned, encodeLine } from "../format/index.js";
import type { Environment } from "../log/index.js";
import { isDiskFull, replaceWithBackup } from "../os/index.js";

const VERSION = 1;

interface Content {
  id: string;
}

/** Tells this store from every other, except copies of its directory. The first release passes over the file. */
export class StoreId {
  private content: Content | undefined;
  private areCopiesSound = false;
  private readonly oneAtATime = pLimit(1);

  constructor(private readonly env: Pick<Environment, "disk" | "paths" | "reserve">) {}

  /** Undefined until an id is durable: in a read-only store that no writer has given one, or on a full disk. */
  get value(): string | undefined {
    return this.content?.id;
  }

  /** Returns false if there was an id and both copies are damaged. */
  load(): boolean {
    const { disk, paths } = this.env;
    const files = [paths.id, `${paths.id}.bak`].map((path) => ({ path, bytes: disk.readFile(path) }));
    const [main, spare] = files.map(({ path, bytes }) => decodeVersioned<Content>(path, bytes, VERSION));
    this.content = main ?? spare;
    this.areCopiesSound = main !== undefined && main.id === spare?.id;
    return this.content !== undefined || files.every(({ bytes }) => bytes === undefined);
  }

  /** Makes the id if there is none, and mends a bad copy. A store must open on a full disk, so there it does nothing. */
  ensure(): Promise<void> {
    const { disk, paths, reserve } = this.env;
    return this.oneAtATime(async () => {
      if (this.areCopiesSound) return;
      const content = this.content ?? { id: randomUUID() };
      try {
        await reserve.lend(() => replaceWithBackup(disk, paths.id, encodeLine({ ...content, version: VERSION })), true);
        this.content = content;
        this.areCopiesSound = true;
      } catch (error) {
        if (!isDiskFull(error)) throw error;
      }
    });
  }
}
