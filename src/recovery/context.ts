import type { RecoveryReport } from "../api/index.js";
import type { ConfigManager, TableLoad } from "../catalog/index.js";
import type { Core } from "../store/core.js";
import type { Evidence } from "./evidence.js";
import type { StoreLock } from "./store-lock.js";

/** What `store repair` and `store verify` may ask for beyond an ordinary start. */
export interface RecoveryOptions {
  rebuild?: boolean;
  acceptJournalLoss?: boolean;
}

/** What the steps of one recovery share, and what its callers learn from it. */
export interface Recovery {
  readonly core: Core;
  readonly evidence: Evidence;
  /** Without a lock the store is read-only, and the same steps change only memory. */
  readonly lock: StoreLock | undefined;
  readonly tableLoads: Map<ConfigManager, TableLoad>;
  readonly report: RecoveryReport;
  /** Our checkpoint does not describe the files, because there is none or Java has run since. */
  readonly isTakeover: boolean;
  /** The files may hold what the log does not. */
  isDirty: boolean;
  /** Below this place in the log, a missing queue entry is a fault and not a sign of an unclean stop. */
  queuesSyncedEnd: number;
  /** How much shorter the log is than it was known to be. */
  lostEndBytes: number;
  whyRebuilt: string | undefined;
}
