import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseFastjson, stringifyFastjson } from "../../src/format/index.js";

const seeded = { seed: 20, numRuns: 400 };
const malformed = expect.objectContaining({ code: "MALFORMED_DATA" });

const { value: dialectValue, container } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, true, false),
    fc.maxSafeInteger(),
    fc.double({ min: -1e9, max: 1e9, noNaN: true }).map((value) => value + 0),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n }),
    fc.string({ unit: "binary" }),
    tie("container"),
  ),
  object: fc.dictionary(fc.string(), tie("value"), { maxKeys: 4 }),
  container: fc.oneof(
    tie("object"),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.array(fc.tuple(tie("object"), tie("value")), { minLength: 1, maxLength: 3 }).map((pairs) => new Map(pairs)),
  ),
}));

describe("reading", () => {
  test("bare integer keys are ordinary keys", () => {
    expect(parseFastjson('{0:"a:1",-1:2,"x":{12:3}}')).toEqual({ 0: "a:1", "-1": 2, x: { 12: 3 } });
  });

  test("objects as keys make a Map", () => {
    expect(parseFastjson('{{"queueId":0}:5,{"queueId":1}:6}')).toEqual(
      new Map([
        [{ queueId: 0 }, 5],
        [{ queueId: 1 }, 6],
      ]),
    );
  });

  test("integers stay exact", () => {
    expect(parseFastjson("[9007199254740991,9007199254740993,-9223372036854775808,1e3]")).toEqual([
      9007199254740991,
      9007199254740993n,
      -9223372036854775808n,
      1000,
    ]);
  });

  test("__proto__ is an ordinary key", () => {
    const parsed = parseFastjson('{"__proto__":{"perm":6}}');
    expect(Object.keys(parsed)).toEqual(["__proto__"]);
    expect(parsed.perm).toBeUndefined();
    expect(stringifyFastjson(parsed)).toBe('{"__proto__":{"perm":6}}');
  });

  test("a byte-order mark and Windows line ends change nothing", () => {
    expect(parseFastjson('\uFEFF{\r\n\t"a" : 1\r\n}\r\n')).toEqual({ a: 1 });
  });

  test.each([
    "",
    "\0\0",
    "{}x",
    "{} {}",
    "[1,]",
    '{"a":1,}',
    "{a:1}",
    "{1.5:1}",
    "01",
    "1e999",
    '"\\x"',
    '"\n"',
    "tru",
  ])("%j is malformed", (text) => expect(() => parseFastjson(text)).toThrow(malformed));

  test.each(["[", "{", '{"a":'])("endless nesting of %s is refused, not a stack overflow", (opening) => {
    expect(() => parseFastjson(opening.repeat(1_000_000))).toThrow(/levels of nesting/);
  });

  test("standard JSON means what it means to JSON.parse", () => {
    const agrees = (text) => void expect(parseFastjson(text)).toEqual(JSON.parse(text));
    const withoutHugeIntegers = fc.json().filter((text) => !/\d{16}/.test(text));
    fc.assert(fc.property(withoutHugeIntegers, agrees), seeded);
  });

  test("a document that is cut anywhere is malformed", () => {
    const everyCutFails = (value) => {
      const text = stringifyFastjson(value);
      for (let end = 0; end < text.length; end++) expect(() => parseFastjson(text.slice(0, end))).toThrow(malformed);
    };
    fc.assert(fc.property(container, everyCutFails), { ...seeded, numRuns: 40 });
  });

  test("damaged text gives a value or MALFORMED_DATA, and nothing else", () => {
    const junk = fc.constantFrom(...'{}[]",:\\-0e.\0', '{"$ref":"$"}', '{"$ref":"$[0]"}', "");
    const survives = (value, position, inserted) => {
      const text = stringifyFastjson(value);
      const at = position % text.length;
      try {
        stringifyFastjson(parseFastjson(text.slice(0, at) + inserted + text.slice(at + 1)));
      } catch (error) {
        expect(error).toEqual(malformed);
      }
    };
    fc.assert(fc.property(container, fc.nat(), junk, survives), { ...seeded, numRuns: 2000 });
  });
});

describe("references", () => {
  test.each(["$.table.a\\\\-b[0]", "$.table['a-b'][0]"])("%s is resolved", (path) => {
    expect(parseFastjson(`{"table":{"a-b":[{"n":1}],"c":{"$ref":"${path}"}}}`).table.c).toEqual({ n: 1 });
  });

  test.each(["$", "@", "..", "$.a", "$.a.b", "$.missing", "$.list.length", "$.list.__proto__", "$.list["])(
    "%s, a loop or a path to no object, is malformed",
    (path) => expect(() => parseFastjson(`{"list":[],"a":{"b":{"$ref":"${path}"}}}`)).toThrow(malformed),
  );

  test("references cannot blow a small text up", () => {
    const levels = Array.from({ length: 40 }, (_, level) => `[{"$ref":"$[${level}]"},{"$ref":"$[${level}]"}]`);
    expect(() => parseFastjson(`[[1],${levels.join()}]`)).toThrow(/expand too far/);
  });
});

describe("writing", () => {
  test("a Map's keys keep their kind, and undefined is left out", () => {
    const value = { ids: new Map([[0, "h:1"]]), queues: new Map([[{ id: 1 }, 5n]]), names: new Map([["a", 1]]) };
    expect(stringifyFastjson({ ...value, gone: undefined, set: new Set([1]) })).toBe(
      '{"ids":{0:"h:1"},"queues":{{"id":1}:5},"names":{"a":1},"set":[1]}',
    );
  });

  test("the pretty form indents with tabs", () => {
    expect(stringifyFastjson({ a: { b: [1] }, c: {} }, { pretty: true })).toBe(
      '{\n\t"a":{\n\t\t"b":[\n\t\t\t1\n\t\t]\n\t},\n\t"c":{}\n}',
    );
  });

  test("what could not be read back is refused", () => {
    const loop = [];
    loop.push(loop);
    for (const value of [NaN, Infinity, () => 1, loop]) {
      expect(() => stringifyFastjson({ value })).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
    }
  });

  test("whatever is written is read back", () => {
    const roundTrips = (value, pretty) =>
      void expect(parseFastjson(stringifyFastjson(value, { pretty }))).toEqual(value);
    fc.assert(fc.property(dialectValue, fc.boolean(), roundTrips), seeded);
  });
});
