// Checks on the members of a parsed table or request body. As in fastjson, null counts as missing.
import { isObject, JettisonError, quote } from "../../api/index.js";

export type Fields = Record<string, unknown>;

const MAX_TEXT_CHARACTERS = 65_536;
const FLAGS = new Map<unknown, boolean>(
  [true, false].flatMap((flag) => [flag, `${flag}`, +flag, `${+flag}`].map((form) => [form, flag])),
);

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

/** A number stands for its digits. */
export function asText(value: unknown, what: string, fallback?: string): string {
  const text = typeof value === "number" || typeof value === "bigint" ? String(value) : (value ?? fallback);
  if (typeof text === "string" && text.length <= MAX_TEXT_CHARACTERS) return text;
  return refuse(what, value, `a text of up to ${MAX_TEXT_CHARACTERS} characters`);
}

/** It may also be 1 or 0, and in quotes. */
export function asFlag(value: unknown, what: string, fallback = false): boolean {
  return FLAGS.get(value ?? fallback) ?? refuse(what, value, "true or false");
}

/** A Java enum, by its name or, as C++ clients send it, by its place among `names`. Undefined for an unknown name. */
export function asEnum<Name extends string>(value: unknown, what: string, names: readonly Name[]): Name | undefined {
  if (typeof value === "number") return names[value] ?? refuse(what, value, `one of ${names.join(", ")}`);
  const given = asText(value, what, "");
  return names.find((name) => name === given);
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
