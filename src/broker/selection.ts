// Which messages a consumer asks for: those with certain tags, or those that meet an SQL92 filter.
import { JettisonError, quote } from "../api/index.js";
import { javaHash } from "../format/index.js";
import { checkFilter } from "../messages/index.js";
import { RemotingError, ResponseCode } from "../remoting/index.js";

/** Hashes of the wanted tags. Undefined matches every message. */
export type TagsCodes = ReadonlySet<number> | undefined;

/** The tags in an expression such as `TagA || TagB`. None means all. */
export function parseTags(expression: string): string[] {
  if (expression.trim() === "*") return [];
  return expression
    .split("||")
    .map((tag) => tag.trim())
    .filter((tag) => tag !== "");
}

/** A client's own `codeSet` is not used: Go hashes a tag's UTF-8 bytes, and so would miss every tag outside ASCII. */
export function tagsCodesOf(expression: string): TagsCodes {
  if (expression === "*") return undefined;
  const tags = parseTags(expression);
  return tags.length === 0 ? undefined : new Set(tags.map((tag) => javaHash(tag)));
}

/** True for an SQL92 filter and false for tags. Any other kind is refused. */
export function isSql(expressionType: string | undefined, isClassFilter: boolean): boolean {
  if (!isClassFilter && (expressionType || "TAG") === "TAG") return false;
  if (!isClassFilter && expressionType === "SQL92") return true;
  const kind = isClassFilter ? "class" : quote(expressionType);
  throw new JettisonError("UNSUPPORTED", `Jettison has no ${kind} filters. Subscribe by tag, or with SQL92.`);
}

/** As `checkFilter`, with the response code that RocketMQ gives. */
export function checkSql(filter: string | undefined): void {
  try {
    checkFilter(filter);
  } catch (error) {
    if (!(error instanceof JettisonError)) throw error;
    throw new RemotingError(ResponseCode.SUBSCRIPTION_PARSE_FAILED, error.code, error.message);
  }
}
