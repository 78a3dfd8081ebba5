import { join } from "node:path";
import * as v from "valibot";
import { aBoolean, JettisonError, optionsOf, parseWith, quote } from "../../../api/index.js";
import type { Fields } from "../../../format/index.js";
import type { ExtensionReply } from "../../../remoting/index.js";
import type { Context } from "../context.js";

const OPTIONS = optionsOf({
  name: v.custom<string>(
    (name) => typeof name === "string" && /^\w[\w.:+-]{0,127}$/.test(name),
    "a name, not a path: 1 to 128 ASCII letters, digits or the signs . : + - _, and no sign but _ first",
  ),
  checkOnly: v.optional(aBoolean),
});

/** Invariant: whoever starts the broker chooses where it may write. A request chooses only a new name in that place. */
export async function backUp(
  { settings, store, logger }: Context,
  body: Fields,
  caller: string,
): Promise<ExtensionReply<"BACKUP">> {
  const { backupDir, brokerName } = settings;
  const { name, checkOnly } = parseWith(OPTIONS, body);
  if (backupDir === undefined) {
    const message = `The broker ${quote(brokerName)} has no place for backups. Start it with --backup-dir, or backupDir.`;
    throw new JettisonError("UNSUPPORTED", message);
  }
  if (checkOnly) return {};
  logger.info({ name, caller }, "Asked to make a backup");
  // Brokers may share the volume.
  return { backup: await store.backup(join(backupDir, name, brokerName)) };
}
