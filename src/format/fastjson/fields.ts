import { JettisonError, quote } from "../../api/index.js";

export type Fields = Record<string, unknown>;

export function asObject(value: unknown, what: string): Fields {
  if (typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Map)) {
    return value as Fields;
  }
  throw new JettisonError("MALFORMED_DATA", `${what} is ${quote(value)}, not an object`);
}

/** As in fastjson, a missing field takes its default, and a number may be in quotes. */
export function asNumber(value: unknown, what: string, fallback?: number): number {
  const number = typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : (value ?? fallback);
  if (typeof number === "bigint") return Number(number);
  if (Number.isInteger(number)) return number as number;
  throw new JettisonError("MALFORMED_DATA", `${what} is ${quote(value)}, not a whole number`);
}

/** A table of offsets by queue id or by delay level. */
export function asOffsets(value: unknown, what: string): Map<number, number> {
  const entries = Object.entries(asObject(value, what));
  return new Map(entries.map(([key, offset]) => [asNumber(key, `a key of ${what}`), asNumber(offset, what)]));
}
