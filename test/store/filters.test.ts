// test/interop/filters-and-replies.test.ts compares these rules with RocketMQ's own evaluator.
import { expect, test } from "vitest";
import { joinProperties } from "../../src/format/properties.js";
import { filterOf } from "../../src/messages/filter.js";
import { simulatedStore } from "../support/simulated.js";
import { fill, flipBit, inLog, numbered, offsetOf, open, storeWith, texts } from "../support/stores.js";

const PROPERTIES = joinProperties([
  ...Object.entries({ TAGS: "paid", n: "5", f: "5.5", big: "3000000000", id: "9007199254740993", yes: "True" }),
  ["s", "it's 支付"],
  ["__proto__", "x"],
]);

test.each([
  "TAGS = 'paid' and n between 1 AND 5 AnD f > 5.0",
  "s = 'it''s 支付' AND s CONTAINS 't''s' AND s STARTSWITH 'it' AND s NOT ENDSWITH 'it'",
  "n IN ('4', '5') AND n NOT IN ('05') AND n NOT BETWEEN -1 AND 4",
  "id = 9007199254740993 AND id <> 9007199254740992 AND big > 2147483648",
  "yes = TRUE AND s = FALSE AND n < f AND f > 0.0",
  "z IS NULL AND n IS NOT NULL AND constructor IS NULL AND __proto__ = 'x'",
  "z = 1 OR n = 5",
  "n = 5 OR s > 1",
  "1 <> z AND z = y",
  "\ufeff/* all */ NOT (n = 4)\r\n\t-- but four",
])("%s holds", (filter) => expect(filterOf(filter).matches(PROPERTIES)).toBe(true));

test.each([
  ...["z = 1", "z <> 1", "NOT (z = 1)", "z NOT IN ('a')", "z NOT CONTAINS 'a'", "s CONTAINS ''", "N = 5", "yes"],
  ...["f > 5", "big > 1", "s > 1 OR n = 5", "NOT n = 4"],
])("%s does not hold", (filter) => expect(filterOf(filter).matches(PROPERTIES)).toBe(false));

test.each([
  ["a != 1", 3, "Write <>"],
  ["a.b = 1", 2, "A name has only"],
  ['a = "x"', 5, "single quotes"],
  ["a = 'x", 5, "no closing quote"],
  ["a = 1 /* x", 7, "no end"],
  ["a = NULL", 5, "IS NULL"],
  ["a > '1'", 5, "Only numbers"],
  ["a IN (5)", 7, "Expected text"],
  ["a BETWEEN 2 AND 1", 11, "lower bound first"],
  ["a + 1 = 6", 3, "Expected an operator"],
  ["a NOT LIKE 'x'", 7, "no LIKE"],
  ["(a = 1", 7, "Expected an operator or )"],
  ["a = 1 AND 5", 11, "a condition is needed"],
  ["a = 007", 5, "leading zero"],
  ["a = 9223372036854775808", 5, "too large"],
  ["a = 1 \x1b[2J", 7, '"\\u001b[2J"'],
])("%j is refused at column %i", (filter, column, problem) => {
  expect(() => filterOf(filter)).toThrow(`at column ${column} (`);
  expect(() => filterOf(filter)).toThrow(problem);
});

test("a filter beyond a limit is refused, and a long or deep one within them works", () => {
  const contains = (count, part) => new Array(count).fill(`s CONTAINS '${part}'`).join(" OR ");
  for (const [filter, problem] of [
    ["n = 5".padEnd(65_537), "65536 characters"],
    ...["(", "NOT ", "+"].map((opener) => [`${opener.repeat(16_000)}n`, "64 levels"]),
    [`n${" IS NULL".repeat(8000)}`, "64 levels"],
    [contains(101, "x"), "100 CONTAINS"],
    [contains(1, "x".repeat(251)), "250 characters"],
  ]) {
    expect(() => filterOf(filter)).toThrow(problem);
  }
  const ranges = `${"-(".repeat(30)}n${" BETWEEN 1 AND 2)".repeat(30)} IS NULL`;
  for (const filter of [`${"n=0 OR ".repeat(9000)}n=5`, `n IN (${"'a',".repeat(16_000)}'5')`, ranges]) {
    expect(filterOf(filter).matches(PROPERTIES)).toBe(true);
  }
});

test("a read looks at fewer messages the more each one costs", async () => {
  const store = await storeWith(["t"], { flush: "async", commitLogFileSize: 1 << 23 });
  await fill(store, "t", numbered("m", 50), { properties: { s: "a".repeat(30_000) } });
  const reach = (filter) => store.read({ topic: "t", queueId: 0, filter }).nextOffset;
  expect(reach("s = 'b'")).toBeLessThan(50);
  expect(reach(new Array(100).fill("s CONTAINS 'ab'").join(" OR "))).toBe(1);
});

test("a damaged message is reported once, by the read that passes it", async () => {
  const store = await storeWith(["t"]);
  const sent = await fill(store, "t", numbered("m", 8));
  await store.close();
  flipBit(...inLog(store.dir, offsetOf(sent[5]) + 88));
  const reopened = await open(store.dir);
  const read = (offset) => reopened.read({ topic: "t", queueId: 0, offset, max: 1, filter: "KEYS IN ('m3', 'm7')" });
  expect(read(1)).toMatchObject({ messages: [{ queueOffset: 3 }], damaged: [] });
  expect(read(4)).toMatchObject({ messages: [{ queueOffset: 7 }], damaged: [5] });
  expect(reopened.stats().damagedReads).toBe(1);
});

test("a filter selects the same from a packed log", async () => {
  const store = await storeWith(["t", "gone"]);
  const pairOf = (n) => [
    { topic: "t", body: n, properties: { n } },
    { topic: "gone", body: "x".repeat(300), properties: { n } },
  ];
  await store.appendBatch(numbered("", 60).flatMap(pairOf));
  await store.deleteTopic("gone");
  expect((await store.compact()).freedBytes).toBeGreaterThan(0);
  expect(texts(store.read({ topic: "t", queueId: 0, filter: "n < 2 OR n > 58" }).messages)).toEqual(["0", "1", "59"]);
});

test("a filter finds a delayed message when it is due, and no copy of a hidden or deleted topic", async () => {
  const { store, wait } = await simulatedStore(["t", "%DLQ%g"]);
  const selected = (topic) => texts(store.read({ topic, queueId: 0, filter: "TAGS = 'yes'" }).messages);
  for (const tag of ["no", "yes"]) await store.append({ topic: "t", body: tag, tag, delayLevel: 1 });
  await store.append({ topic: "%DLQ%g", body: "copy", tag: "yes", properties: { RETRY_TOPIC: "t" } });
  expect(selected("t")).toEqual([]);
  await wait(1500);
  expect([selected("t"), selected("%DLQ%g")]).toEqual([["yes"], ["copy"]]);
  await store.deleteTopic("t", { graceMs: 60_000 });
  expect(selected("%DLQ%g")).toEqual([]);
  await store.deleteTopic("t");
  expect([selected("%DLQ%g"), selected("SCHEDULE_TOPIC_XXXX")]).toEqual([[], []]);
});
