import { readFile, stat } from "node:fs/promises";
import { errorMessage, JettisonError } from "../api/index.js";
import { type BrokerConf, parseBrokerConf } from "./broker-conf-schema.js";

const MAX_CONF_BYTES = 1024 * 1024;

/**
 * Reads RocketMQ's `broker.conf`. A setting that would be unsafe to ignore is INVALID_CONFIG. That includes access
 * control, unless the caller says that it gives the broker accounts of its own.
 */
export async function readBrokerConf(path: string, { hasAccounts = false } = {}): Promise<BrokerConf> {
  try {
    if ((await stat(path)).size > MAX_CONF_BYTES) throw new Error("It is over 1 MiB. Give a properties file.");
    return parseBrokerConf(new TextDecoder().decode(await readFile(path)), hasAccounts);
  } catch (cause) {
    throw new JettisonError("INVALID_CONFIG", `Cannot use ${path}: ${errorMessage(cause)}`, { cause });
  }
}
