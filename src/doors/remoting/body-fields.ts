// Checks on the members of a request's body. As in fastjson, null counts as missing.
import { JettisonError, quote } from "../../api/index.js";
import { asObject, type Fields } from "../../format/index.js";

const MAX_TEXT_CHARACTERS = 65_536;

export function asText(value: unknown, what: string, fallback?: string): string {
  const text = value ?? fallback;
  if (typeof text === "string" && text.length <= MAX_TEXT_CHARACTERS) return text;
  throw malformed(what, value, `a text of up to ${MAX_TEXT_CHARACTERS} characters`);
}

export function asFlag(value: unknown, what: string): boolean {
  const flag = value ?? false;
  if (typeof flag === "boolean") return flag;
  throw malformed(what, value, "true or false");
}

export function asList(value: unknown, what: string): unknown[] {
  const list = value ?? [];
  if (Array.isArray(list)) return list;
  throw malformed(what, value, "a list");
}

export function asObjects(value: unknown, what: string): Fields[] {
  return asList(value, what).map((item) => asObject(item, `An item of ${what}`));
}

function malformed(what: string, value: unknown, expected: string): JettisonError {
  return new JettisonError("MALFORMED_DATA", `${what} is ${quote(value)}, not ${expected}.`);
}
