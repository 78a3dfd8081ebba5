import bytes from "bytes";

/** Stands for a figure that does not exist, or that a broker cannot give. */
export const NONE = "-";

const MAX_LISTED_NAMES = 5;
const DURATION_UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

export const count = (value: number | undefined): string =>
  value === undefined ? NONE : value.toLocaleString("en-US");

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** `bytes` counts in powers of 1,024, and the unit should say so. */
export function size(sizeBytes: number | undefined): string {
  if (sizeBytes === undefined) return NONE;
  return bytes.format(sizeBytes, { unitSeparator: " ", decimalPlaces: 1 })?.replace(/(?<=[A-Z])B$/, "iB") ?? NONE;
}

export function duration(ms: number): string {
  const [unit, unitMs] = DURATION_UNITS.find(([, unitMs]) => ms >= unitMs) ?? ["ms", 1];
  return `${Number((ms / unitMs).toFixed(1))}${unit}`;
}

export function age(timeMs: number | undefined): string {
  if (timeMs === undefined) return NONE;
  const seconds = Math.floor((Date.now() - timeMs) / 1000);
  return seconds < 1 ? "just now" : `${duration(seconds * 1000)} ago`;
}

/** In UTC, to the second. */
export function time(timeMs: number | undefined): string {
  return new Date(timeMs ?? NaN).toJSON()?.replace(/\.\d+Z$/, "Z") ?? NONE;
}

/** The first few, and how many more there are. */
export function someOf(names: readonly string[]): string {
  const more = names.length - MAX_LISTED_NAMES;
  return (names.slice(0, MAX_LISTED_NAMES).join(", ") || NONE) + (more > 0 ? ` and ${count(more)} more` : "");
}
