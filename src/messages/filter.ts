import { JettisonError, quote } from "../api/index.js";
import { forEachProperty } from "../format/index.js";
import { type Condition, parseCondition } from "./sql/parser.js";

/** For all the filters that are kept parsed. Each counts `ENTRY_CHARACTERS` more than it has. */
const MAX_KEPT_CHARACTERS = 512 * 1024;
const ENTRY_CHARACTERS = 64;
const SHOWN_CHARACTERS = 24;

/** An SQL92 condition on a message's properties. */
export class Filter {
  constructor(private readonly condition: Condition) {}

  /** `properties` is encoded, as in a record. */
  matches(properties: string): boolean {
    const { condition } = this;
    const named = new Array<string | undefined>(condition.slots.size).fill(undefined);
    forEachProperty(properties, (name, value) => {
      const slot = condition.slots.get(name);
      if (slot !== undefined) named[slot] = value;
    });
    return condition.holds(named);
  }

  /** Roughly how many nanoseconds `matches` may take. */
  costOf(properties: string): number {
    return 50 * this.condition.operators + 4 * (2 + this.condition.scans) * properties.length;
  }
}

/** Oldest first. Every read brings its filter as text, so nothing else holds on to a parsed one. */
const kept = new Map<string, Filter>();
let keptCharacters = 0;

/** Throws INVALID_ARGUMENT, which names the place, unless the text is a filter. */
export function filterOf(given: string): Filter {
  const known = kept.get(given);
  if (known !== undefined) return known;
  // A slice of a request would keep the whole request in memory.
  const text = structuredClone(given);
  const filter = new Filter(parseCondition(text, (at, problem) => refuse(text, at, problem)));
  kept.set(text, filter);
  keptCharacters += text.length + ENTRY_CHARACTERS;
  for (const oldest of kept.keys()) {
    if (keptCharacters <= MAX_KEPT_CHARACTERS) break;
    kept.delete(oldest);
    keptCharacters -= oldest.length + ENTRY_CHARACTERS;
  }
  return filter;
}

/** For a call that is to be refused before it does anything. */
export function checkFilter(text: string | undefined): void {
  if (text !== undefined) filterOf(text);
}

function refuse(text: string, at: number, problem: string): never {
  const lines = text.slice(0, at).split(/\r\n?|\n/);
  const place = `${lines.length > 1 ? `line ${lines.length}, ` : ""}column ${lines.at(-1)!.length + 1}`;
  const near = at < text.length ? quote(text.slice(at, at + SHOWN_CHARACTERS)) : "its end";
  throw new JettisonError("INVALID_ARGUMENT", `The filter is wrong at ${place} (${near}). ${problem}`);
}
