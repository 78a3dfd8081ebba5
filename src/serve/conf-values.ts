// The kinds of value in `broker.conf`. Each message is a whole remedy, which follows the line that is refused.
import * as v from "valibot";
import { HOUR_MS } from "../broker/index.js";

const DELAY_UNITS_MS: Record<string, number> = { s: 1000, m: 60_000, h: HOUR_MS, d: 24 * HOUR_MS };

export type Kind<Value> = v.GenericSchema<string, Value>;

function matching<Value>(pattern: RegExp, remedy: string, convert: (written: string) => Value): Kind<Value> {
  return v.pipe(v.string(), v.regex(pattern, remedy), v.transform(convert));
}

function without(pattern: RegExp, remedy: string): v.GenericValidation<string> {
  return v.check((written: string) => !pattern.test(written), remedy);
}

export const word = matching(/^\S+$/, "Give one word.", String);
export const path = v.pipe(
  v.string(),
  without(/^~|\$\w|%\w+%/, "Give the whole path: ~ and variables are not expanded."),
  without(/^[a-z]:/i, "That is a Windows path. Give one of this machine."),
  without(/[,;]/, "Give one path, with no comma or semicolon in it."),
);
export const flag = matching(/^(true|false)$/i, "Give true or false.", (written) => written.toLowerCase() === "true");
export const count = matching(/^\+?\d{1,15}$/, "Give a whole number, in plain digits.", Number);
export const hours = v.pipe(
  count,
  v.transform((hours) => hours * HOUR_MS),
);
/** RocketMQ holds it to this range, so a file that has run for years may say anything. */
export const registerPeriod = v.pipe(
  count,
  v.transform((periodMs) => Math.min(Math.max(periodMs, 10_000), 60_000)),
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
