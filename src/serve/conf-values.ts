// The kinds of value in `broker.conf`. Each message is a whole remedy, which follows the line that is refused.
import * as v from "valibot";
import { HOUR_MS } from "../broker/index.js";

const DELAY_UNITS_MS: Record<string, number> = { s: 1000, m: 60_000, h: HOUR_MS, d: 24 * HOUR_MS };

export type Kind<Value> = v.GenericSchema<string, Value>;

function matching<Value>(pattern: RegExp, remedy: string, convert: (written: string) => Value): Kind<Value> {
  return v.pipe(v.string(), v.regex(pattern, remedy), v.transform(convert));
}

export const word = matching(/^\S+$/, "Give one word.", String);
export const path = matching(/^[^~]/, "Give the whole path: ~ is not expanded.", String);
export const flag = matching(/^(true|false)$/i, "Give true or false.", (written) => written.toLowerCase() === "true");
export const count = matching(/^\+?\d{1,15}$/, "Give a whole number, in plain digits.", Number);
export const hours = v.pipe(
  count,
  v.transform((hours) => hours * HOUR_MS),
);
export const delays = matching(/^\d+[smhd](\s+\d+[smhd])*$/i, 'Give delays such as "1s 30s 5m 2h".', (written) =>
  written.split(/\s+/).map((delay) => parseInt(delay) * DELAY_UNITS_MS[delay.at(-1)!.toLowerCase()]!),
);

export function keyword<const Name extends string>(names: Name[], remedy = `Give ${names.join(" or ")}.`): Kind<Name> {
  return v.pipe(v.string(), v.toUpperCase(), v.picklist(names, remedy));
}

export function mustBeOff(reason: string): Kind<boolean> {
  return v.pipe(flag, v.value(false, reason));
}
