export interface BackupReport {
  dir: string;
  /** The moment that the backup shows. */
  timeMs: number;
  topics: number;
  /** The length of its files. */
  bytes: number;
}

export interface RestoreReport {
  dir: string;
  backupTimeMs: number;
  /** When the removals were read from their store. Later ones are not applied. Undefined without `removalsFrom`. */
  removalsTimeMs: number | undefined;
  /** The removals since the backup began, also of topics that it does not have. */
  applied: { deletions: number; purges: number; keyErasures: number };
  /** The topics that are in their grace time. */
  hidden: string[];
  warnings: string[];
}

export interface RemovalsReport {
  file: string;
  /** When the removals were read from their store. */
  timeMs: number;
  bytes: number;
}
