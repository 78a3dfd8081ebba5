/** Throws. `at` is an index into the filter's text. */
export type Refuse = (at: number, problem: string) => never;

export interface Token {
  /** A keyword in upper case, a sign, or one of: text, whole, decimal, name, end. */
  kind: string;
  /** As written. */
  source: string;
  at: number;
}

const KEYWORDS = new Set("AND BETWEEN CONTAINS ENDSWITH FALSE IN IS NOT NULL OR STARTSWITH TRUE".split(" "));
const PATTERNS = Object.entries({
  gap: /\s+|--[^\n\r]*|\/\*[^]*?\*\//y,
  name: /[a-z_$][\w$]*/iy,
  sign: /<[>=]?|>=?|[=(),+-]/y,
  text: /'[^']*(?:''[^']*)*'(?!')/y,
  decimal: /(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+/iy,
  whole: /\d+l?/iy,
});
/** By how the rest of the text begins. */
const MISTAKES = Object.entries({
  "'": "This text has no closing quote.",
  '"': "Put text in single quotes.",
  "/*": "This comment has no end.",
  "!=": "Write <> for unequal.",
  "&&": "Write AND.",
  "||": "Write OR.",
  ".": "A name has only ASCII letters, digits, _ and $.",
});

/** The last token is of the kind "end". */
export function tokensOf(text: string, refuse: Refuse): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < text.length;) {
    const found = PATTERNS.find(([, pattern]) => ((pattern.lastIndex = at), pattern.test(text)));
    if (found === undefined) {
      const mistake = MISTAKES.find(([start]) => text.startsWith(start, at));
      return refuse(at, mistake?.[1] ?? "This character may only stand in quoted text.");
    }
    const [kind, { lastIndex }] = found;
    const source = text.slice(at, lastIndex);
    const isKeyword = kind === "name" && KEYWORDS.has(source.toUpperCase());
    if (kind !== "gap") tokens.push({ kind: kind === "sign" || isKeyword ? source.toUpperCase() : kind, source, at });
    at = lastIndex;
  }
  tokens.push({ kind: "end", source: "", at: text.length });
  return tokens;
}
