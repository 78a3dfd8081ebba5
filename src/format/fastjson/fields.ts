// Checks on the members of a parsed table or request body. As in fastjson, null counts as missing.
import { isObject, JettisonError, quote } from "../../api/index.js";

export type Fields = Record<string, unknown>;

const MAX_TEXT_CHARACTERS = 65_536;

/** The error for bytes from outside that cannot be read. */
export function malformed(message: string, options?: ErrorOptions): JettisonError {
  return new JettisonError("MALFORMED_DATA", message, options);
}

export function asObject(value: unknown, what: string): Fields {
  return isObject(value) && !(value instanceof Map) ? value : refuse(what, value, "an object");
}

/** A missing field takes its default, and a number may be in quotes. */
export function asNumber(value: unknown, what: string, fallback?: number): number {
  const number = typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : (value ?? fallback);
  if (typeof number === "bigint") return Number(number);
  return Number.isInteger(number) ? (number as number) : refuse(what, value, "a whole number");
}

export function asText(value: unknown, what: string, fallback?: string): string {
  const text = value ?? fallback;
  if (typeof text === "string" && text.length <= MAX_TEXT_CHARACTERS) return text;
  return refuse(what, value, `a text of up to ${MAX_TEXT_CHARACTERS} characters`);
}

export function asFlag(value: unknown, what: string): boolean {
  const flag = value ?? false;
  return typeof flag === "boolean" ? flag : refuse(what, value, "true or false");
}

export function asList(value: unknown, what: string, { required = false } = {}): unknown[] {
  const list = required ? value : (value ?? []);
  return Array.isArray(list) ? list : refuse(what, value, "a list");
}

export function asObjects(value: unknown, what: string, { required = false } = {}): Fields[] {
  return asList(value, what, { required }).map((item) => asObject(item, `An item of ${what}`));
}

/** A table of offsets by queue id or by delay level. */
export function asOffsets(value: unknown, what: string): Map<number, number> {
  const entries = Object.entries(asObject(value, what));
  return new Map(entries.map(([key, offset]) => [asNumber(key, `a key of ${what}`), asNumber(offset, what)]));
}

function refuse(what: string, value: unknown, expected: string): never {
  throw malformed(`${what} is ${quote(value)}, not ${expected}`);
}
