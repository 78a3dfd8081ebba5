// Changes bytes in the ways that break parsers: flipped bits, extreme lengths, lost and repeated parts, stray tokens.
const EXTREMES = [0, 1, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0xff_ffff, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff];
const TOKENS = [
  ...["{}", "[]", "{", "}", "[", "]", ",", ":", '"', "\\", "\\u", "\\ud800", "\x01", "\x02", "é", "\ufeff", " ", "\n"],
  ...["null", "true", "-", "-0", "-1", "0.5", "1e400", "9007199254740993", '""', '"__proto__"', '"constructor"'],
  ...['{"$ref":"$"}', '{"$ref":"$.a"}', '{"$ref":"$.b[0]"}', '"$ref"', "{{}:{}}", "{},", "[],", "0,"],
].map((token) => Buffer.from(token));
const JSON_VALUE = /"(?:[^"\\]|\\.){0,200}"|-?\d+|true|false|\{[^{}]{0,200}\}|\[[^[\]]{0,200}\]/g;

const splice = (bytes, from, to, middle) => Buffer.concat([bytes.subarray(0, from), middle, bytes.subarray(to)]);

/** Each is given a range of the bytes, and returns new bytes. */
const CHANGES = [
  (bytes, from, to, random) => splice(bytes, from, from + 1, Buffer.of(bytes[from] ^ (1 << random.below(8)))),
  (bytes, from, to, random) => splice(bytes, from, from + 1, Buffer.of(bytes[from] + random.pick([-1, 1]))),
  (bytes, from, to, random) => {
    const number = Buffer.alloc(4);
    number.writeUInt32BE(random.pick(EXTREMES));
    const width = random.pick([1, 2, 4]);
    return splice(bytes, from, from + width, number.subarray(4 - width));
  },
  (bytes, from) => bytes.subarray(0, from),
  (bytes, from, to) => splice(bytes, from, to, Buffer.alloc(0)),
  (bytes, from, to, random) => splice(bytes, random.below(bytes.length), from, bytes.subarray(from, to)),
  (bytes, from, to, random) => splice(bytes, from, from, random.pick(TOKENS)),
  (bytes, from, to, random) => {
    JSON_VALUE.lastIndex = 0;
    const found = JSON_VALUE.exec(bytes.toString("latin1", from, from + 400));
    return found ? splice(bytes, from + found.index, from + JSON_VALUE.lastIndex, random.pick(TOKENS)) : bytes;
  },
];

export function mutate(bytes, random) {
  for (let changes = 1 + random.below(3); changes > 0; changes--) {
    const from = random.below(bytes.length);
    bytes = random.pick(CHANGES)(bytes, from, from + 1 + random.below(40), random);
  }
  return bytes;
}

/** Repeats one part until the whole is about `sizeBytes`. The part is an item of a list, any range, or everything. */
export function inflate(bytes, sizeBytes, random) {
  const repeated = (part) => Buffer.alloc(sizeBytes - (sizeBytes % part.length), part);
  const from = random.below(bytes.length);
  const list = bytes.indexOf("[", from) + 1;
  if (list > 0 && random.chance(0.5)) {
    return splice(bytes, list, list, repeated(random.pick(["{},", "[],", "0,", '"",', '{"$ref":"$.a"},', "{{}:0},"])));
  }
  if (bytes.length === 0) return bytes;
  return random.chance(0.3)
    ? repeated(bytes)
    : splice(bytes, from, from, repeated(bytes.subarray(from, from + 1 + random.below(40))));
}
