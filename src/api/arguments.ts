import { JettisonError, quote } from "./errors.js";
import { aWholeNumber, parseWith } from "./schema.js";

export function checkNumber(value: unknown, what: string, least: number, greatest?: number): number {
  return parseWith(aWholeNumber(least, greatest), value, what);
}

/** For an option: undefined passes. */
export function checkType(value: unknown, what: string, type: "boolean" | "string"): void {
  if (value === undefined || typeof value === type) return;
  throw new JettisonError("INVALID_ARGUMENT", `${what} is ${quote(value)}. Give a ${type}.`);
}

/** With `known`, a misspelt option is refused: ignoring `erase` or `readOnly` in silence would do harm. */
export function checkObject(value: unknown, what: string, known?: readonly string[]): void {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new JettisonError("INVALID_ARGUMENT", `${what} must be an object, not ${quote(value)}.`);
  }
  const unknown =
    known && Object.entries(value).find(([name, given]) => given !== undefined && !known.includes(name))?.[0];
  if (unknown === undefined) return;
  throw new JettisonError("INVALID_ARGUMENT", `${quote(unknown)} is not an option. Use ${known!.join(", ")}.`);
}

export function checkArray(value: unknown, what: string): void {
  if (!Array.isArray(value))
    throw new JettisonError("INVALID_ARGUMENT", `${what} must be an array, not ${quote(value)}.`);
}

export function checkTime(value: unknown, what: string): void {
  if (typeof value === "number" && !Number.isNaN(value)) return;
  throw new JettisonError(
    "INVALID_ARGUMENT",
    `${what} is ${quote(value)}. Give a time in milliseconds, as from Date.now().`,
  );
}
