import type { Command } from "commander";
import type { BackupReport, RestoreReport } from "../api/index.js";
import { exportRemovals, restoreStore } from "../store/index.js";
import { storeLocation } from "./embedded.js";
import { place, type StoreFlags, type TargetFlags, verbsOf, withStoreFlags, withTargetFlags } from "./options.js";
import { evenIfPartial } from "./outcomes.js";
import { note, oneLine, show } from "./output.js";
import { fields, lines, paragraphs } from "./tables.js";
import { resolveTarget } from "./target.js";
import { plural, size, someOf, time } from "./units.js";

export function addBackupVerbs(store: Command): void {
  const verb = verbsOf(store);
  const backups = ["backup /backups/monday --dir /var/mq", "backup monday --namesrv 127.0.0.1:9876"];
  const description = "copy a store to a new directory, or have brokers do so under their --backup-dir";
  withTargetFlags(verb("backup <to>", description, ...backups))
    .option("--broker <name>", "only this broker (default: all)", place)
    .action(backup);
  const restores = [
    "restore /backups/monday --dir /var/mq-new --removals-from /var/mq",
    "restore /backups/monday --dir /var/mq-new --dry-run",
  ];
  withStoreFlags(verb("restore <from>", "make a store from a backup, in a new or empty --dir", ...restores))
    .option("--removals-from <path>", "a newer store, backup or export, whose removals are applied", place)
    .option("--dry-run", "check the backup and the removals, and write nothing")
    .action(restore);
  const exports = "export-removals /safe/removals --dir /var/mq";
  withStoreFlags(verb("export-removals <file>", "save all that a store has removed, for a restore", exports)).action(
    exportTo,
  );
}

function describeBackup({ dir, topics, bytes, brokerName }: BackupReport & { brokerName?: string }): string {
  const where = brokerName === undefined ? dir : `${dir} on ${brokerName}`;
  return oneLine(`Backed up ${plural(topics, "topic")} to ${where} (${size(bytes)}).`);
}

function backup(to: string, flags: TargetFlags): Promise<void> {
  return resolveTarget(flags).use("change", async (backend) => {
    if ("backup" in backend) {
      const report = await backend.backup(to);
      return show(flags, report, () => describeBackup(report));
    }
    const result = await evenIfPartial(backend.backupBrokers(to, { brokerName: flags.broker }));
    show(flags, result, () => lines(...result.backups.map(describeBackup)));
  });
}

async function restore(from: string, flags: StoreFlags & { removalsFrom?: string; dryRun?: boolean }): Promise<void> {
  const { removalsFrom, dryRun = false } = flags;
  const report = await restoreStore({ ...storeLocation(flags), from, removalsFrom, dryRun });
  const outcome = dryRun
    ? "The backup is sound. This was a dry run: nothing was written."
    : `Restored to ${oneLine(report.dir)}.`;
  show(flags, { dryRun, ...report }, () => paragraphs(describeRestore(report), outcome));
  for (const warning of report.warnings) note(`warning: ${warning}`);
}

function describeRestore({ backupTimeMs, removalsTimeMs, applied, hidden }: RestoreReport): string {
  const { deletions, purges, keyErasures } = applied;
  return fields({
    "Backup of": time(backupTimeMs),
    "Removals read": removalsTimeMs === undefined ? "none (--removals-from)" : time(removalsTimeMs),
    "Removed since": [plural(deletions, "deletion"), plural(purges, "purge"), plural(keyErasures, "key erasure")].join(
      ", ",
    ),
    "In a grace time": hidden.length > 0 ? someOf(hidden) : undefined,
  });
}

async function exportTo(to: string, flags: StoreFlags): Promise<void> {
  const report = await exportRemovals({ dir: storeLocation(flags).dir, to });
  show(flags, report, () =>
    oneLine(`Saved the removals up to ${time(report.timeMs)} in ${report.file} (${size(report.bytes)}).`),
  );
}
