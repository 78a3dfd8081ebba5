// RocketMQ writes its tables and request bodies with fastjson, whose output is JSON with three additions:
// integer keys without quotes, objects as keys, and {"$ref": path} in place of a repeated object.
import { quote } from "../../api/index.js";
import { type Fields, malformed } from "./fields.js";
import { type Container, MAX_NESTING, type Reference, resolveReferences } from "./references.js";

/** Turning digits into a bigint takes more than linear time. A Java long has 19 of them. */
const MAX_NUMBER_CHARACTERS = 400;
const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const WORDS = [
  ["true", true],
  ["false", false],
  ["null", null],
] as const;

const [SPACE, TAB, LINE_FEED, RETURN] = [0x20, 0x09, 0x0a, 0x0d];
const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [0x7b, 0x7d, 0x5b, 0x5d];

/** An object takes a hundred times the memory of its `{}`, so the length of a stranger's text is no bound. */
interface Limits {
  /** Of every kind, at every depth. */
  values: number;
  objectsAndArrays: number;
}

const NO_LIMITS: Limits = { values: Infinity, objectsAndArrays: Infinity };

/**
 * Objects have no prototype, so any key is an ordinary key. An object whose keys are objects becomes a Map (when it
 * is empty, nothing tells it from an ordinary one). An integer that a number cannot hold exactly becomes a bigint.
 * Anything cut short, or followed by more than white space, is MALFORMED_DATA.
 */
export function parseFastjson(text: string, limits = NO_LIMITS): unknown {
  return new Parser(text, limits).document();
}

class Parser {
  private at: number;
  private depth = 0;
  private values = 0;
  private containers = 0;
  private readonly references: Reference[] = [];

  constructor(
    private readonly text: string,
    private readonly limits: Limits,
  ) {
    this.at = text.startsWith("\uFEFF") ? 1 : 0;
  }

  document(): unknown {
    const root = this.value();
    if (!Number.isNaN(this.peek())) this.fail("the end of the text");
    if (this.references.length > 0) resolveReferences(root, this.references, this.text.length, this.limits.values);
    return root;
  }

  private value(): unknown {
    if (++this.values > this.limits.values) this.fail(`at most ${this.limits.values} values`);
    const first = this.peek();
    // A piece of the text keeps all of it in memory, and a stranger's names may be kept for long. So those are copied.
    if (first === QUOTE) return this.string(this.limits !== NO_LIMITS);
    if (first === OPEN_BRACE) return this.object();
    if (first === OPEN_BRACKET) return this.array();
    if (first < 0x61) return this.number("a value");
    for (const [word, value] of WORDS) {
      if (!this.text.startsWith(word, this.at)) continue;
      this.at += word.length;
      return value;
    }
    return this.fail("a value");
  }

  private object(): Container {
    this.at++;
    if (this.peek() === OPEN_BRACE) return this.objectKeyedMap();
    return this.fill(Object.create(null) as Fields, CLOSE_BRACE, (object) => {
      const key = this.peek() === QUOTE ? this.string() : this.integerKey();
      this.expect(COLON);
      object[key] = this.member(object, key);
    });
  }

  private objectKeyedMap(): Container {
    return this.fill(new Map<unknown, unknown>(), CLOSE_BRACE, (map) => {
      if (this.peek() !== OPEN_BRACE) this.fail("an object as key");
      const key = this.object();
      if ("$ref" in key) this.fail("a key that is not a reference");
      this.expect(COLON);
      map.set(key, this.member(map, key));
    });
  }

  private array(): Container {
    this.at++;
    return this.fill<unknown[]>([], CLOSE_BRACKET, (array) => array.push(this.member(array, array.length)));
  }

  private fill<T extends Container>(container: T, closer: number, readMember: (container: T) => void): T {
    if (++this.depth > MAX_NESTING) this.fail(`at most ${MAX_NESTING} levels of nesting`);
    const { objectsAndArrays } = this.limits;
    if (++this.containers > objectsAndArrays) this.fail(`at most ${objectsAndArrays} objects and arrays`);
    if (!this.take(closer)) {
      do readMember(container);
      while (this.take(COMMA));
      this.expect(closer);
    }
    this.depth--;
    return container;
  }

  /** A value inside a container. A reference is noted, since its target may not be in the tree yet. */
  private member(holder: Container, key: unknown): unknown {
    const value = this.value();
    if (typeof value === "object" && value !== null && "$ref" in value) {
      if (typeof value.$ref === "string" && Object.keys(value).length === 1) {
        this.references.push({ holder, key, path: value.$ref });
      }
    }
    return value;
  }

  private string(copy = false): string {
    const { text, at: start } = this;
    let escaped = false;
    let end = start + 1;
    for (let unit = text.charCodeAt(end); unit !== QUOTE; unit = text.charCodeAt(++end)) {
      if (unit === BACKSLASH) {
        escaped = true;
        end++;
      } else if (!(unit >= SPACE)) {
        this.at = end;
        this.fail("a closing quote");
      }
    }
    const value = escaped || copy ? this.unescape(text.slice(start, end + 1)) : text.slice(start + 1, end);
    this.at = end + 1;
    return value;
  }

  private unescape(literal: string): string {
    try {
      return JSON.parse(literal) as string;
    } catch {
      return this.fail("a string with valid escapes");
    }
  }

  private integerKey(): string {
    const start = this.at;
    const key = this.number("a key");
    if (typeof key === "bigint" || Number.isSafeInteger(key)) return String(key);
    this.at = start;
    return this.fail("a string or an integer as key");
  }

  private number(expected: string): number | bigint {
    NUMBER.lastIndex = this.at;
    const match = NUMBER.exec(this.text);
    if (!match) return this.fail(expected);
    const [digits, fraction, exponent] = match;
    const value = Number(digits);
    if (digits.length > MAX_NUMBER_CHARACTERS || !Number.isFinite(value)) this.fail("a smaller number");
    this.at += digits.length;
    return fraction || exponent || Number.isSafeInteger(value) ? value : BigInt(digits);
  }

  /** The next code unit that is not white space, or NaN at the end. */
  private peek(): number {
    let unit = this.text.charCodeAt(this.at);
    while (unit === SPACE || unit === TAB || unit === LINE_FEED || unit === RETURN) {
      unit = this.text.charCodeAt(++this.at);
    }
    return unit;
  }

  private take(unit: number): boolean {
    if (this.peek() !== unit) return false;
    this.at++;
    return true;
  }

  private expect(unit: number): void {
    if (!this.take(unit)) this.fail(quote(String.fromCharCode(unit)));
  }

  private fail(expected: string): never {
    const found = this.at < this.text.length ? quote(this.text.slice(this.at, this.at + 20)) : "the end of the text";
    throw malformed(`Bad JSON at character ${this.at}: expected ${expected}, found ${found}.`);
  }
}
