import { relative } from "node:path";
import {
  type AuditPlace,
  type Doubt,
  errorCode,
  JettisonError,
  type Leftover,
  type StoreAudit,
} from "../../api/index.js";
import type { Environment } from "../../log/index.js";
import { Pacer } from "../../os/index.js";

const PLACES: AuditPlace[] = ["log", "packed-log", "salvage", "other-files", "queues", "trash", "key-index"];
const MAX_ROWS = 1000;

/** What one search of a store has found so far. It also keeps the search in slices. */
export class Findings {
  private readonly left = new Map<string, Leftover>();
  private readonly doubts = new Map<string, Doubt>();
  private readonly searched = new Map(PLACES.map((place) => [place, { place, files: 0, bytes: 0 }]));
  private readonly pacer: Pacer;

  constructor(private readonly env: Pick<Environment, "clock" | "paths" | "health">) {
    this.pacer = new Pacer(env.clock);
  }

  addLeft(place: AuditPlace, path: string, kind: Leftover["kind"], bytes: number): void {
    const row = this.rowFor(this.left, `${place} ${kind}`, path, (file) => ({ place, file, kind, count: 0, bytes: 0 }));
    row.count += 1;
    row.bytes += bytes;
  }

  addDoubt(place: AuditPlace, path: string, problem: string): void {
    this.rowFor(this.doubts, `${place} ${problem}`, path, (file) => ({ place, file, problem }));
  }

  addSearched(place: AuditPlace, files: number, bytes: number): void {
    const row = this.searched.get(place)!;
    row.files += files;
    row.bytes += bytes;
  }

  /** What cannot be read is a doubt, and the search goes on. What has been removed meanwhile holds nothing. */
  async attempt(place: AuditPlace, path: string, search: () => Promise<void>): Promise<void> {
    try {
      await this.pause();
      await search();
    } catch (error) {
      if (error instanceof JettisonError || errorCode(error) === undefined) throw error;
      if (errorCode(error) === "ENOENT") return;
      this.addDoubt(place, path, `It cannot be read: ${errorCode(error)}. Check the disk and the permissions.`);
    }
  }

  get isPauseDue(): boolean {
    return this.pacer.isDue;
  }

  async pause(): Promise<void> {
    if (this.pacer.isDue) await this.pacer.giveWay();
    this.env.health.checkOpen();
  }

  get report(): Pick<StoreAudit, "clean" | "left" | "doubts" | "searched"> {
    const [left, doubts] = [[...this.left.values()], [...this.doubts.values()]];
    return { clean: left.length + doubts.length === 0, left, doubts, searched: [...this.searched.values()] };
  }

  private rowFor<Row>(rows: Map<string, Row>, what: string, path: string, make: (file: string) => Row): Row {
    const hasRow = rows.size < MAX_ROWS || rows.has(`${what} ${path}`);
    const key = `${what} ${hasRow ? path : "*"}`;
    if (!rows.has(key)) rows.set(key, make(hasRow ? relative(this.env.paths.root, path) : "*"));
    return rows.get(key)!;
  }
}
