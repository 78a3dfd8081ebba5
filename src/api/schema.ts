// The building blocks of every schema. A block's message says what is wanted, and `parse` makes a sentence of it.
import * as v from "valibot";
import { type ErrorCode, JettisonError, quote } from "./errors.js";

export const flag = v.boolean("a boolean");
export const text = v.string("a string");
export const timeMs = v.number("a time in milliseconds, as from Date.now()");
export const callback = v.function("a function");

export function wholeNumber(least: number, greatest = Number.MAX_SAFE_INTEGER): v.GenericSchema<number> {
  const range = greatest === Number.MAX_SAFE_INTEGER ? `from ${least} up` : `from ${least} to ${greatest}`;
  const isInRange = (value: unknown): boolean =>
    Number.isInteger(value) && (value as number) >= least && (value as number) <= greatest;
  return v.custom<number>(isInRange, `a whole number ${range}`);
}

export function oneOf<const Choices extends string[]>(...choices: Choices): v.GenericSchema<Choices[number]> {
  return v.picklist(choices, choices.map(quote).join(" or "));
}

/** An unknown option is refused: ignoring a misspelt `erase` or `readOnly` in silence would do harm. */
export function optionsOf<Entries extends v.ObjectEntries>(
  entries: Entries,
): v.StrictObjectSchema<Entries, v.ErrorMessage<v.StrictObjectIssue>> {
  return v.strictObject(entries, ({ expected, path }) => {
    if (path === undefined) return "an object";
    if (expected === "never") return Object.keys(entries).join(", ");
    const { message } = entries[path[0].key as string] as { message?: string };
    return message ?? "a value";
  });
}

/** Gives the value with its defaults, or throws for the first thing that is wrong with it. `what` names the value. */
export function parse<Output>(
  schema: v.GenericSchema<unknown, Output>,
  value: unknown,
  what: string,
  code: ErrorCode = "INVALID_ARGUMENT",
): Output {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const name = v.getDotPath(issue) ?? what;
  if (issue.expected === "never")
    throw new JettisonError(code, `${quote(name)} is not an option. Use ${issue.message}.`);
  throw new JettisonError(code, `${name} is ${quote(issue.input)}. Give ${issue.message}.`);
}
