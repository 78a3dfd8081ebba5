import { readFile } from "node:fs/promises";
import { errorMessage, JettisonError, quote } from "../api/index.js";
import type { Fields } from "../format/index.js";
import type { Account } from "./signing.js";

const FILE_VERSION = 1;
const EXAMPLE = '{"accounts": [{"accessKey": "ops", "secretKey": "…", "admin": true}]}';
const ACCOUNT_KEYS = ["accessKey", "secretKey", "admin"];
const MIN_SECRET_CHARACTERS = 8;

/** Reads `{"version": 1, "accounts": [{accessKey, secretKey, admin?}]}`. The version may be left out. */
export async function readAccountsFile(path: string): Promise<Account[]> {
  const source = `The accounts file ${quote(path)}`;
  const bytes = await readFile(path).catch((cause: unknown) => {
    throw new JettisonError("INVALID_CONFIG", `${source} cannot be read: ${errorMessage(cause)}`, { cause });
  });
  let file: Fields;
  try {
    file = (JSON.parse(new TextDecoder().decode(bytes)) ?? {}) as Fields;
  } catch {
    // The parser's own message quotes the text, which holds secrets.
    throw invalid(source, `is not JSON in UTF-8. Write it as ${EXAMPLE}`);
  }
  if ((file.version ?? FILE_VERSION) !== FILE_VERSION) {
    throw invalid(source, `has version ${quote(file.version)}, and this release reads version ${FILE_VERSION}`);
  }
  const accounts = checkAccounts(file.accounts, source);
  refuseOtherKeys(file, ["version", "accounts"], source);
  return accounts;
}

export function checkAccounts(accounts: unknown, source = "The accounts option"): Account[] {
  if (!Array.isArray(accounts) || accounts.length === 0) throw invalid(source, `lists no account, as in ${EXAMPLE}`);
  const index = new Map<string, Account>();
  for (const account of accounts as (Fields | null)[]) {
    const { accessKey, secretKey, admin = false } = account ?? {};
    if (typeof accessKey !== "string" || accessKey === "") throw invalid(source, "has an account with no accessKey");
    const name = quote(accessKey);
    refuseOtherKeys(account!, ACCOUNT_KEYS, source);
    if (typeof secretKey !== "string" || secretKey.length < MIN_SECRET_CHARACTERS) {
      throw invalid(source, `must give ${name} a secretKey: a text of ${MIN_SECRET_CHARACTERS} characters or more`);
    }
    if (typeof admin !== "boolean") throw invalid(source, `must set admin of ${name} to true or false`);
    if (index.has(accessKey)) throw invalid(source, `lists ${name} twice`);
    index.set(accessKey, { accessKey, secretKey, admin });
  }
  return [...index.values()];
}

/** To ignore a key such as RocketMQ's `topicPerms` would grant more than its author meant to. */
function refuseOtherKeys(object: Fields, known: readonly string[], source: string): void {
  const other = Object.keys(object).find((key) => !known.includes(key));
  if (other !== undefined) throw invalid(source, `has the key ${quote(other)}. Use only ${known.join(", ")} there`);
}

function invalid(source: string, problem: string): JettisonError {
  return new JettisonError("INVALID_CONFIG", `${source} ${problem}.`);
}
