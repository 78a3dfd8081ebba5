// How values compare. The rules are RocketMQ's, odd ones too, so that a filter selects the same messages on either broker.

/** A number in a filter has one of Java's types, and text that is compared with it must fit that type. */
export type Numeral = { type: "int" | "long"; value: bigint } | { type: "double"; value: number };
/** Null is a missing property, or an outcome that is unknown. */
export type Value = Text | Numeral | boolean | null;
export type Outcome = boolean | null;

/** Thrown where two values cannot be compared. The message is then passed over, whatever the rest of the filter says. */
export const MISMATCH = new Error("The values cannot be compared.");

const WHOLE = /^([+-]?)0*(0|[1-9]\d{0,18})$/;
const DOUBLE = /^[\0- ]*(?:([+-]?(?:NaN|Infinity))|([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)[dDfF]?)[\0- ]*$/;

/** It is read as a number only once, however many comparisons name it. */
export class Text {
  private whole: bigint | undefined;
  private double: number | undefined;

  constructor(readonly text: string) {}

  as(type: Numeral["type"]): bigint | number {
    if (type === "double") return (this.double ??= readDouble(this.text));
    this.whole ??= readWhole(this.text);
    if (!fits(this.whole, type)) throw MISMATCH;
    return this.whole;
  }
}

export function fits(value: bigint, type: "int" | "long"): boolean {
  return BigInt.asIntN(type === "int" ? 32 : 64, value) === value;
}

function readWhole(text: string): bigint {
  const match = WHOLE.exec(text);
  if (match === null) throw MISMATCH;
  return BigInt(match[1]! + match[2]!);
}

function readDouble(text: string): number {
  const match = DOUBLE.exec(text);
  if (match === null) throw MISMATCH;
  return Number(match[1] ?? match[2]);
}

export function equals(left: Value, right: Value): Outcome {
  if (left === null) return right === null || null;
  if (right === null) return false;
  if (typeof left === "boolean") {
    if (right instanceof Text) throw MISMATCH;
    return left === right;
  }
  if (typeof right === "boolean") {
    return left instanceof Text && (left.text.length === 4 && left.text.toLowerCase() === "true") === right;
  }
  return left instanceof Text && right instanceof Text ? left.text === right.text : order(left, right) === 0;
}

/** Below zero if `left` is the lower. Two texts are both read as decimals. */
export function order(left: Text | Numeral, right: Text | Numeral): number {
  const isDouble = (side: Text | Numeral): boolean => !(side instanceof Text) && side.type === "double";
  const type = left instanceof Text ? (right instanceof Text ? "double" : right.type) : left.type;
  const a = left instanceof Text ? left.as(type) : left.value;
  const b = right instanceof Text ? right.as(type) : right.value;
  if (type === "double" || isDouble(right)) return orderOfDoubles(Number(a), Number(b));
  return a < b ? -1 : a > b ? 1 : 0;
}

/** As in Java, NaN is the highest and equal to itself, and -0 is below 0. */
function orderOfDoubles(a: number, b: number): number {
  if (Object.is(a, b)) return 0;
  return a < b || Number.isNaN(b) || (a === b && Object.is(a, -0)) ? -1 : 1;
}
