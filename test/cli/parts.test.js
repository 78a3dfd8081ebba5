import fc from "fast-check";
import { expect, test } from "vitest";
import { readLines } from "../../src/cli/lines.js";
import { harmless, toJson } from "../../src/cli/output.js";
import { durationMs, momentMs, sizeBytes } from "../../src/cli/quantities.js";
import { numeric, table, text } from "../../src/cli/tables.js";
import { globMatcher } from "../../src/cli/topic/select.js";
import { duration, size, time } from "../../src/cli/units.js";

const SEEDED = { seed: 11, numRuns: 300 };

test.each([
  ["90s", 90_000],
  [" 30 Days ", 30 * 86_400_000],
  ["1h30m", 5_400_000],
  ["1.5h", 5_400_000],
])("the duration %j is %d ms", (written, ms) => expect(durationMs(written)).toBe(ms));

test.each(["30", "", "0s", "-1d", "1,5d", "30dd", "3x 1s", "1h30", "6M", "1e3s", "soon"])(
  "the duration %j is refused, not guessed",
  (written) => expect(() => durationMs(written)).toThrow(/unit|minutes/),
);

test("a size is read whole or refused", () => {
  expect(["65536", "64KiB", "1.5 gb"].map(sizeBytes)).toEqual([65_536, 65_536, 1.5 * 2 ** 30]);
  for (const written of ["10G", "1,5GB", "0", "-1MB", "ten"]) expect(() => sizeBytes(written)).toThrow("size");
});

test("figures are shown in readable units", () => {
  expect([size(0), size(1536), size(2 ** 30), size(undefined)]).toEqual(["0 B", "1.5 KiB", "1 GiB", "-"]);
  expect([duration(250), duration(90_000), duration(7 * 86_400_000)]).toEqual(["250ms", "1.5m", "7d"]);
  expect([time(1500), time(2 ** 62)]).toEqual(["1970-01-01T00:00:01Z", "-"]);
});

test.each([
  ["test-*", ["test-1", "test-"], ["Test-1", "a-test-1"]],
  ["a|b*", ["a|b", "a|bc"], ["a", "b", "bc"]],
  ["{a,b}?", ["a1", "b2"], ["a", "c1"]],
  ["t[!0-4]", ["t5"], ["t4"]],
  ["*", ["orders", "__proto__"], ["%RETRY%billing", "%DLQ%billing"]],
  ["%RETRY%g+*", ["%RETRY%g+orders"], ["%RETRY%gg"]],
])("the pattern %s fits what it seems to, and nothing else", (pattern, fitting, others) => {
  expect([...fitting, ...others].filter(globMatcher(pattern))).toEqual(fitting);
});

test.each(["", "!orders", "orders.*", "(a|b)", "a b"])("the pattern %j is refused", (pattern) => {
  expect(() => globMatcher(pattern)).toThrow("not a pattern");
});

test("lines are the same whatever their ends, and wherever the input is cut", async () => {
  const line = fc.string({ unit: fc.constantFrom("a", " ", "é", "😀") });
  const ends = fc.constantFrom("\n", "\r\n", "\r");
  const property = async (lines, end, bom, chunkBytes) => {
    const input = Buffer.from((bom ? "\ufeff" : "") + lines.map((each) => each + end).join(""));
    const chunks = [];
    for (let at = 0; at < input.length; at += chunkBytes) chunks.push(input.subarray(at, at + chunkBytes));
    const batches = [];
    for await (const batch of readLines(chunks)) batches.push(batch);
    expect(batches.flatMap((batch) => batch.lines)).toEqual(lines.filter(Boolean));
    expect(batches.at(-1).linesRead).toBe(lines.length);
  };
  await fc.assert(
    fc.asyncProperty(fc.array(line), ends, fc.boolean(), fc.integer({ min: 1, max: 9 }), property),
    SEEDED,
  );
});

test("input without line ends is refused before it fills the memory", async () => {
  const chunk = Buffer.alloc(1 << 20, "x");
  const drain = async () => {
    for await (const { lines } of readLines(Array(100).fill(chunk))) expect(lines).toEqual([]);
  };
  await expect(drain()).rejects.toMatchObject({ code: "MESSAGE_TOO_LARGE" });
});

test("JSON keeps every string exact, and holds nothing that a terminal acts on", () => {
  const unit = fc.oneof(fc.constantFrom("\x1b", "\x9b", "\x7f", "\u202e", "\\", '"'), fc.string({ unit: "binary" }));
  const property = (value) => {
    expect(JSON.parse(toJson({ value })).value).toBe(value);
    expect(toJson({ value })).not.toMatch(/[\p{Cc}\u202e]/u);
  };
  fc.assert(fc.property(fc.string({ unit }), property), SEEDED);
  expect(harmless("é\t😀\n\x1b[2J\r")).toBe("é\t😀\n\\u001b[2J\\u000d");
});

test("a table has one aligned line for each row, however many there are and whatever they hold", () => {
  const columns = [text("NAME", ([name]) => name), numeric("N", ([, n]) => n)];
  const rows = [
    ["a\nb", "1"],
    ["c", "200"],
  ];
  expect(table(rows, columns).split("\n")).toEqual(["NAME    N", "a\\nb    1", "c     200"]);
  expect(table(Array(200_000).fill(rows[1]), columns).split("\n")).toHaveLength(200_001);
});

test("a moment needs its zone, and must exist", () => {
  const nine = Date.UTC(2030, 0, 31, 9);
  expect(["2030-01-31T09:00Z", " 2030-01-31 10:00:00.000+01:00", "2030-01-31t09:00z"].map(momentMs)).toEqual([
    nine,
    nine,
    nine,
  ]);
  for (const wrong of ["2030-01-31", "2030-01-31T09:00", "2030-02-30T09:00Z", "2030-13-01T09:00Z", "1h", ""])
    expect(() => momentMs(wrong), wrong).toThrow("with its zone");
});
