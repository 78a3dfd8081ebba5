import * as v from "valibot";
import { aString, type BackupReport, type Given, JettisonError, optionsOf, parseWith, quote } from "../../api/index.js";
import type { Context } from "../context.js";
import { requireComplete } from "../outcomes.js";
import type { FromBroker, Outcomes } from "../types.js";
import { requireJettison } from "./java-admin.js";
import { change, prepareChange } from "./survey.js";

const OPTIONS = {
  /** Only this broker. Default: every master. */
  brokerName: v.optional(aString),
};

export type BackupBrokersOptions = Given<typeof OPTIONS>;
export type RemoteBackupResult = Outcomes & { backups: FromBroker<BackupReport>[] };

/** Each broker shows a moment of its own. One that cannot make a backup refuses the call before any begins. */
export async function backupBrokers(
  context: Context,
  name: string,
  options: unknown = {},
): Promise<RemoteBackupResult> {
  const { brokerName: only } = parseWith(optionsOf(OPTIONS), options);
  const isChosen = ({ brokerName }: { brokerName?: string | undefined }): boolean =>
    (only ?? brokerName) === brokerName;
  const all = await prepareChange<unknown>(context, "masters", async (admin) => {
    if (!isChosen(admin.broker)) return;
    requireJettison(admin, "make a backup");
    await admin.ask("BACKUP", { name, checkOnly: true });
  });
  const survey = {
    answers: all.answers.filter(({ admin }) => isChosen(admin.broker)),
    failures: all.failures.filter(isChosen),
  };
  if (survey.answers.length + survey.failures.length === 0)
    throw new JettisonError("INVALID_ARGUMENT", `There is no broker ${quote(only)}. Check its name.`);
  const { answers, ...outcomes } = await change(survey, ({ admin }) => admin.ask("BACKUP", { name }));
  const backups = answers.map(({ admin, backup }) => ({ ...backup!, brokerName: admin.broker.brokerName }));
  return requireComplete("The backup", { backups, ...outcomes });
}
