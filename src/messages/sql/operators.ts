// What each operator does, as a function of a message's properties. Operands are evaluated from the left, and only as
// far as they are needed. That shows, because a mismatch in one that is reached costs the whole message.
import { equals, type Numeral, order, type Outcome, Text, type Value } from "./values.js";

/** The properties that the filter names, in the order of their first mention. */
export type Row = readonly (Text | null)[];
export type Evaluate<Result extends Value = Value> = (row: Row) => Result;
export type Test = Evaluate<Outcome>;
/** The parser lets no truth value into a comparison of size. */
export type Quantity = Evaluate<Text | Numeral | null>;

export const ORDERS: Record<string, (order: number) => boolean> = {
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
};

export const SEARCHES: Record<string, (text: string, part: string) => boolean> = {
  CONTAINS: (text, part) => text.includes(part),
  STARTSWITH: (text, part) => text.startsWith(part),
  ENDSWITH: (text, part) => text.endsWith(part),
};

/** OR if the deciding outcome is true, and AND if it is false. */
export function junction(deciding: boolean, tests: readonly Test[]): Test {
  return (row) => {
    let outcome: Outcome = !deciding;
    for (const test of tests) {
      const own = test(row);
      if (own === deciding) return deciding;
      if (own === null) outcome = null;
    }
    return outcome;
  };
}

export function not(test: Test): Test {
  return (row) => {
    const outcome = test(row);
    return outcome === null ? null : !outcome;
  };
}

export function minus(operand: Evaluate): Quantity {
  return (row) => {
    const value = operand(row);
    if (value === null || typeof value === "boolean" || value instanceof Text) return null;
    return { type: value.type, value: -value.value } as Numeral;
  };
}

export function equality(left: Evaluate, right: Evaluate): Test {
  return (row) => equals(left(row), right(row));
}

export function comparison(left: Quantity, sign: string, right: Quantity): Test {
  return (row) => compare(left(row), sign, right, row);
}

/** The subject is evaluated once. Twice, nested ranges would take exponential time. */
export function range(subject: Quantity, low: Quantity, high: Quantity, isOutside: boolean): Test {
  return (row) => {
    const value = subject(row);
    const first = compare(value, isOutside ? "<" : ">=", low, row);
    if (first === isOutside) return first;
    const second = compare(value, isOutside ? ">" : "<=", high, row);
    return first === null && second !== isOutside ? null : second;
  };
}

function compare(left: Text | Numeral | null, sign: string, right: Quantity, row: Row): Outcome {
  const other = left && right(row);
  return other && ORDERS[sign]!(order(left, other));
}

export function membership(subject: Evaluate, choices: ReadonlySet<string>): Test {
  return (row) => {
    const value = subject(row);
    return value instanceof Text ? choices.has(value.text) : null;
  };
}

/** With a missing property or an empty part, a search and its opposite are both false. */
export function search(subject: Evaluate, keyword: string, part: string, isNegated: boolean): Test {
  const isFound = SEARCHES[keyword]!;
  return (row) => {
    const value = part === "" ? null : subject(row);
    return value instanceof Text && isFound(value.text, part) !== isNegated;
  };
}
