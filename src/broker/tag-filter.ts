import { JettisonError, quote } from "../api/index.js";
import { javaHash } from "../format/index.js";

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

export function checkTagFilter(expressionType: string | undefined, isClassFilter: boolean): void {
  if (!isClassFilter && (expressionType || "TAG") === "TAG") return;
  const kind = isClassFilter ? "class" : quote(expressionType);
  throw new JettisonError(
    "UNSUPPORTED",
    `Jettison has no ${kind} filters. Subscribe by tag, and filter in the consumer.`,
  );
}
