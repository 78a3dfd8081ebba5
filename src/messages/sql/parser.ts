// Invariant: this folder imports nothing from outside. The build gives it a file of its own, which is loaded on first
// use, and a copy of JettisonError in there would be another class.
import * as op from "./operators.js";
import { type Refuse, type Token, tokensOf } from "./tokens.js";
import { fits, MISMATCH, type Numeral, order, Text, type Value } from "./values.js";

const MAX_CHARACTERS = 65_536;
const MAX_NESTING = 64;
/** Only CONTAINS takes longer with a longer property, and a longer part can make that time quadratic. */
const MAX_CONTAINS = 100;
const MAX_CONTAINED_CHARACTERS = 250;

export interface Condition {
  /** Each property that it names, with its place in the argument of `holds`. */
  slots: ReadonlyMap<string, number>;
  operators: number;
  /** How often it may search through a whole property. */
  scans: number;
  holds(properties: readonly (string | undefined)[]): boolean;
}

interface Term {
  /** A "test" gives a truth value. A "number" gives a number or null. */
  kind: "property" | "text" | "number" | "test";
  evaluate: op.Evaluate;
  at: number;
  /** Of the calls that evaluate it. */
  depth: number;
  /** Set if it is written out. */
  literal?: Value;
}

export function parseCondition(text: string, refuse: Refuse): Condition {
  if (text.length > MAX_CHARACTERS) refuse(MAX_CHARACTERS, `A filter may have ${MAX_CHARACTERS} characters.`);
  return new Parser(tokensOf(text, refuse), refuse).whole();
}

/** Each method reads one level of the grammar, from the loosest to the tightest. */
class Parser {
  private index = 0;
  private nesting = 0;
  private operators = 0;
  private scans = 0;
  private readonly slots = new Map<string, number>();

  constructor(
    private readonly tokens: readonly Token[],
    private readonly refuse: Refuse,
  ) {}

  whole(): Condition {
    const term = this.junction("OR");
    // RocketMQ ignores what follows, so that there `name LIKE 'a%'` selects nothing, in silence.
    this.expect("end", "an operator or the end");
    return conditionOf(this.asTest(term), { slots: this.slots, operators: this.operators, scans: this.scans });
  }

  private junction(keyword: "OR" | "AND"): Term {
    const terms: Term[] = [];
    do terms.push(keyword === "OR" ? this.junction("AND") : this.equality());
    while (this.take(keyword));
    if (terms.length === 1) return terms[0]!;
    const tests = terms.map((term) => this.asTest(term));
    return this.apply(terms, op.junction(keyword === "OR", tests));
  }

  private equality(): Term {
    let left = this.comparison();
    for (let sign; (sign = this.take("=", "<>", "IS"));) {
      const isNegated = sign.kind === "IS" ? this.take("NOT") !== undefined : sign.kind === "<>";
      const right = sign.kind === "IS" ? literal(this.expect("NULL", "NULL"), "test", null) : this.comparison();
      if (sign.kind !== "IS") this.checkEquatable(left, right);
      const test = op.equality(left.evaluate, right.evaluate);
      left = this.apply([left, right], isNegated ? op.not(test) : test);
    }
    return left;
  }

  private comparison(): Term {
    for (let left = this.unary(); ;) {
      const isNegated = this.take("NOT") !== undefined;
      const { kind } = this.next;
      if (kind === "BETWEEN") left = this.range(left, isNegated);
      else if (kind === "IN") left = this.membership(left, isNegated);
      else if (kind in op.SEARCHES) left = this.search(left, isNegated);
      else if (isNegated) this.expected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH");
      else if (kind in op.ORDERS) {
        this.index++;
        const right = this.unary();
        left = this.apply([left, right], op.comparison(this.asQuantity(left), kind, this.asQuantity(right)));
      } else return left;
    }
  }

  private range(subject: Term, isNegated: boolean): Term {
    this.index++;
    const low = this.unary();
    this.expect("AND", "AND");
    const high = this.unary();
    const test = op.range(this.asQuantity(subject), this.asQuantity(low), this.asQuantity(high), isNegated);
    if (!isNegated && low.literal && high.literal && order(low.literal as Numeral, high.literal as Numeral) > 0) {
      this.refuse(low.at, "Give the lower bound first.");
    }
    return this.apply([subject, low, high], test);
  }

  private membership(subject: Term, isNegated: boolean): Term {
    if (subject.kind !== "property") this.refuse(subject.at, "IN needs a property's name before it.");
    this.index++;
    this.expect("(", "(");
    const choices = new Set<string>();
    do choices.add(this.text());
    while (this.take(","));
    this.expect(")", "a comma or )");
    const test = op.membership(subject.evaluate, choices);
    return this.apply([subject], isNegated ? op.not(test) : test);
  }

  private search(subject: Term, isNegated: boolean): Term {
    const { kind, at } = this.tokens[this.index++]!;
    const part = this.text();
    if (kind === "CONTAINS" && (++this.scans > MAX_CONTAINS || part.length > MAX_CONTAINED_CHARACTERS)) {
      this.refuse(at, `A filter may have ${MAX_CONTAINS} CONTAINS, of ${MAX_CONTAINED_CHARACTERS} characters each.`);
    }
    return this.apply([subject], op.search(subject.evaluate, kind, part, isNegated));
  }

  private unary(): Term {
    const opener = this.take("NOT", "+", "-", "(");
    if (opener === undefined) return this.operand();
    const { kind, at } = opener;
    this.checkDepth(++this.nesting, at);
    const inner = { ...(kind === "(" ? this.junction("OR") : this.unary()), at };
    this.nesting--;
    if (kind === "(") this.expect(")", "an operator or )");
    if (kind === "NOT") return this.apply([inner], op.not(this.asTest(inner)));
    return kind === "-" ? { ...this.apply([inner], op.minus(inner.evaluate)), kind: "number" } : inner;
  }

  private operand(): Term {
    const token = this.next;
    const { kind, source, at } = token;
    if (kind === "text") return literal(token, "text", new Text(this.text()));
    if (this.take("whole", "decimal")) return literal(token, "number", this.numeral(token));
    if (this.take("TRUE", "FALSE", "NULL")) return literal(token, "test", kind === "NULL" ? null : kind === "TRUE");
    this.expect("name", "a property's name or a value");
    const slot = this.slots.get(source) ?? this.slots.size;
    this.slots.set(source, slot);
    return { kind: "property", evaluate: (row) => row[slot]!, at, depth: 0 };
  }

  private text(): string {
    return this.expect("text", "text in single quotes").source.slice(1, -1).replaceAll("''", "'");
  }

  private numeral({ kind, source, at }: Token): Numeral {
    if (kind === "decimal" && Number(source) < Infinity) return { type: "double", value: Number(source) };
    if (kind === "whole" && /^0\d/.test(source)) this.refuse(at, "Leave out the leading zero, or quote it as text.");
    const value = kind === "whole" && source.length <= 20 ? BigInt(source.replace(/l/i, "")) : undefined;
    if (value === undefined || !fits(value, "long")) this.refuse(at, "This number is too large.");
    return { type: fits(value, "int") ? "int" : "long", value };
  }

  /** A property alone is false if it is there, and unknown if not. */
  private asTest({ kind, evaluate, at }: Term): op.Test {
    if (kind === "test") return evaluate as op.Test;
    if (kind !== "property") this.refuse(at, "This is a value, and a condition is needed. Compare it with something.");
    return (row) => (evaluate(row) === null ? null : false);
  }

  private asQuantity({ kind, evaluate, at }: Term): op.Quantity {
    if (kind === "text" || kind === "test") this.refuse(at, "Only numbers and properties can be compared by size.");
    return evaluate as op.Quantity;
  }

  private checkEquatable(left: Term, right: Term): void {
    for (const { literal, at } of [left, right]) if (literal === null) this.refuse(at, "Write IS NULL or IS NOT NULL.");
    if (typeof left.literal === "boolean" && typeof right.literal === "object") {
      this.refuse(right.at, "TRUE and FALSE cannot be compared with this value.");
    }
  }

  private apply(operands: readonly Term[], evaluate: op.Evaluate): Term {
    const depth = 1 + operands.reduce((deepest, operand) => Math.max(deepest, operand.depth), 0);
    // A level of brackets can hold an OR of ANDs. Only a chain such as `a = b = c = …` gets deeper without any.
    this.checkDepth(depth / 4, this.tokens[this.index - 1]!.at);
    this.operators += operands.length;
    return { kind: "test", evaluate, at: operands[0]!.at, depth };
  }

  private checkDepth(levels: number, at: number): void {
    if (levels > MAX_NESTING) this.refuse(at, `A filter may be nested ${MAX_NESTING} levels deep.`);
  }

  private get next(): Token {
    return this.tokens[this.index]!;
  }

  private take(...kinds: string[]): Token | undefined {
    return kinds.includes(this.next.kind) ? this.tokens[this.index++] : undefined;
  }

  private expect(kind: string, what: string): Token {
    return this.take(kind) ?? this.expected(what);
  }

  private expected(what: string): never {
    const { source, at } = this.next;
    if (/^like$/i.test(source)) this.refuse(at, "There is no LIKE. Use CONTAINS, STARTSWITH or ENDSWITH.");
    this.refuse(at, `Expected ${what}.`);
  }
}

function literal({ at }: Token, kind: Term["kind"], value: Value): Term {
  return { kind, evaluate: () => value, at, depth: 0, literal: value };
}

function conditionOf(test: op.Test, facts: Omit<Condition, "holds">): Condition {
  const holds: Condition["holds"] = (properties) => {
    try {
      return test(properties.map((text) => (text === undefined ? null : new Text(text)))) === true;
    } catch (error) {
      if (error === MISMATCH) return false;
      throw error;
    }
  };
  return { ...facts, holds };
}
