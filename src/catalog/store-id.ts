import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import * as v from "valibot";
import { decodeVersioned, encodeLine } from "../format/index.js";
import type { Environment } from "../log/index.js";
import { type Disk, isDiskFull, replaceWithBackup } from "../os/index.js";
import { LINEAGE, type Lineage, type Loss } from "./lineage.js";

const VERSION = 1;

/**
 * Tells this store from every other, except copies of its directory. A restore gives a new id, and notes the old one in
 * the lineage. The first release passes over the file.
 */
export class StoreId {
  private content: Lineage | undefined;
  private areCopiesSound = false;
  private readonly oneAtATime = pLimit(1);

  constructor(private readonly env: Pick<Environment, "disk" | "paths" | "reserve">) {}

  /** Undefined until an id is durable: in a read-only store that no writer has given one, or on a full disk. */
  get value(): string | undefined {
    return this.content?.id;
  }

  get lineage(): Lineage | undefined {
    return this.content;
  }

  /** Returns false if there was an id and both copies are damaged. */
  load(): boolean {
    const { disk, paths } = this.env;
    const [main, spare] = readCopies(disk, paths.id);
    this.content = readLineage(disk, paths.id, [main, spare]);
    this.areCopiesSound = main !== undefined && JSON.stringify(main) === JSON.stringify(spare);
    return this.content !== undefined || [paths.id, `${paths.id}.bak`].every((path) => !disk.stat(path));
  }

  /** Call it before the loss becomes invisible. A store without an id has no backup that could care. */
  async noteLoss(loss: Loss): Promise<void> {
    if (this.content === undefined) return;
    this.content = { ...this.content, losses: [...this.content.losses, loss] };
    this.areCopiesSound = false;
    await this.ensure();
  }

  /** Makes the id if there is none, and mends a bad copy. A store must open on a full disk, so there it does nothing. */
  ensure(): Promise<void> {
    const { disk, paths, reserve } = this.env;
    return this.oneAtATime(async () => {
      if (this.areCopiesSound) return;
      const content = this.content ?? { id: randomUUID(), ancestors: [], losses: [] };
      try {
        await reserve.lend(() => saveLineage(disk, paths.id, content), true);
        this.content = content;
        this.areCopiesSound = true;
      } catch (error) {
        if (!isDiskFull(error)) throw error;
      }
    });
  }
}

export function saveLineage(disk: Disk, path: string, lineage: Lineage): Promise<void> {
  return replaceWithBackup(disk, path, encodeLine({ ...lineage, version: VERSION }));
}

/** Undefined if neither copy is sound. */
export function readLineage(disk: Disk, path: string, [main, spare] = readCopies(disk, path)): Lineage | undefined {
  // A crash can leave either copy the newer one.
  return main && spare && spare.losses.length > main.losses.length ? spare : (main ?? spare);
}

function readCopies(disk: Disk, path: string): (Lineage | undefined)[] {
  return [path, `${path}.bak`].map((copy) => {
    const parsed = v.safeParse(LINEAGE, decodeVersioned(copy, disk.readFile(copy), VERSION));
    return parsed.success ? parsed.output : undefined;
  });
}
