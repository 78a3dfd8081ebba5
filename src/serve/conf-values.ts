// The kinds of value in `broker.conf`. A schema library would take longer to load than all the rest of the broker.
import { HOUR_MS } from "../broker/index.js";

const DELAY_UNITS_MS: Record<string, number> = { s: 1000, m: 60_000, h: HOUR_MS, d: 24 * HOUR_MS };

export class Refusal {
  constructor(readonly remedy: string) {}
}

type Kind<T> = (written: string) => T | Refusal;

function matching<T>(pattern: RegExp, remedy: string, convert: (written: string) => T): Kind<T> {
  return (written) => (pattern.test(written) ? convert(written) : new Refusal(remedy));
}

export const text: Kind<string> = (written) => written;
export const word = matching(/^\S+$/, "Give one word.", String);
export const path = matching(/^[^~]/, "Give the whole path: ~ is not expanded.", String);
export const flag = matching(/^(true|false)$/i, "Give true or false.", (written) => written.toLowerCase() === "true");
export const count = matching(/^\+?\d{1,15}$/, "Give a whole number, in plain digits.", Number);
export const delays = matching(/^\d+[smhd](\s+\d+[smhd])*$/i, 'Give delays such as "1s 30s 5m 2h".', (written) =>
  written.split(/\s+/).map((delay) => parseInt(delay) * DELAY_UNITS_MS[delay.at(-1)!.toLowerCase()]!),
);

export function oneOf<const Name extends string>(names: Name[], remedy = `Give ${names.join(" or ")}.`): Kind<Name> {
  return (written) => names.find((name) => name === written.toUpperCase()) ?? new Refusal(remedy);
}

export function mustBeOff(reason: string): Kind<boolean> {
  return (written) => (flag(written) === true ? new Refusal(reason) : flag(written));
}

export function never(reason: string): Kind<never> {
  return () => new Refusal(reason);
}
