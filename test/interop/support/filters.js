// Seeded filters and messages. They favour the edges: missing properties, mixed types and the bounds of Java's numbers.
const NAMES = ["a", "b", "c", "A", "$d_1", "TAGS"];
const WHOLES = ["0", "1", "5", "10", "2147483647", "2147483648", "9007199254740993", "9223372036854775807"];
const NUMBERS = [...WHOLES, "5L", "3000000000l", "5.", "5.0", "5.5", ".5e1", "1E3", "9007199254740992.0", "1e-320"];
const BAD_NUMBERS = ["9223372036854775808", "1e999"];
const WORDS = ["x", "xy", "yx", "X", "it's", "支付", "true", "TRUE", "false", "a -- b", "/* x */"];
const ODD_NUMBERS = [
  "-1",
  "-5",
  "+5",
  "005",
  "-0",
  "-0.0",
  "5.0",
  "5.5",
  " 5",
  "5.5\t",
  "5d",
  "5.5F",
  "5L",
  "1e3",
  ".5",
];
const EDGES = ["-2147483648", "-2147483649", "9223372036854775808", "NaN", "-Infinity", "infinity", "1e", ".", "-"];
const VALUES = [...WHOLES, ...WHOLES, ...WORDS, ...ODD_NUMBERS, ...EDGES];

export function randomProperties(random) {
  const values = random.chance(0.4) ? WHOLES.slice(0, 4) : VALUES;
  return Object.fromEntries(NAMES.filter(() => random.chance(0.8)).map((name) => [name, random.pick(values)]));
}

/** Most are sound. Some compare what cannot be compared, and some have a word too many or too few. */
export function randomFilter(random) {
  const oneOf = (...makers) => random.pick(makers)();
  const maybe = (word, probability = 0.3) => (random.chance(probability) ? [word] : []);
  const name = () => [random.pick(NAMES)];
  const text = () => [`'${(random.chance(0.05) ? "" : random.pick(VALUES)).replaceAll("'", "''")}'`];
  const number = () => [
    ...maybe("-", 0.2),
    ...maybe("+", 0.05),
    random.pick(random.chance(0.01) ? BAD_NUMBERS : NUMBERS),
  ];
  const truth = () => [random.pick(["TRUE", "FALSE", "TRUE", "FALSE", "NULL"])];

  function condition(depth) {
    const inner = () => (depth === 0 ? name() : ["(", ...condition(depth - 1), ")"]);
    const any = () => [...maybe(random.pick(["NOT", "-"]), 0.15), ...oneOf(name, text, number, truth, inner)];
    const usually = (make) => (random.chance(0.85) ? make() : any());
    const subject = () => usually(name);
    const not = () => maybe("NOT");
    if (depth > 0 && random.chance(0.6)) {
      const side = () => (random.chance(0.4) ? [...not(), ...inner()] : condition(depth - 1));
      return [...side(), random.pick(["AND", "OR"]), ...side()];
    }
    const test = oneOf(
      () => [...subject(), random.pick(["=", "<>"]), ...oneOf(text, number, any)],
      () => [...subject(), random.pick(["<", "<=", ">", ">="]), ...usually(() => oneOf(number, number, name))],
      () => [...number(), random.pick(["=", "<>", "<", ">="]), ...subject()],
      () => [...subject(), "IS", ...not(), "NULL"],
      () => [...subject(), ...not(), "BETWEEN", ...usually(number), "AND", ...usually(number)],
      () => [...subject(), ...not(), "IN", "(", ...text(), ",", ...usually(text), ")"],
      () => [...subject(), ...not(), random.pick(["CONTAINS", "STARTSWITH", "ENDSWITH"]), ...text()],
    );
    return random.chance(0.9)
      ? test
      : oneOf(
          any,
          () => [...test, "=", ...any()],
          () => [...test, "IS", "NULL"],
        );
  }

  const words = condition(random.below(4));
  if (random.chance(0.1)) {
    const stray = random.pick(["AND", "NOT", "LIKE", "!=", "*", ",", "1", "'x'", "a", "IS"]);
    const at = random.below(words.length);
    if (!"()".includes(words[at])) words.splice(at, random.below(2), ...maybe(stray, 0.7));
  }
  const gap = () => (random.chance(0.9) ? " " : random.pick(["\n", "\t", "\r\n", " /* x */ ", " -- x\n"]));
  const inAnyCase = (word) => (/^[A-Z]{2,}$/.test(word) && random.chance(0.2) ? word.toLowerCase() : word);
  return words.map((word) => inAnyCase(word) + gap()).join("");
}
