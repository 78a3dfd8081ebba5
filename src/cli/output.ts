/** Control characters but tab and line feed, and those that reorder or break a line of text. */
const ACTED_ON = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text in which a terminal finds nothing to act on. The escapes are JSON's, so JSON text keeps its exact value. */
export function harmless(text: string): string {
  return text.replace(ACTED_ON, escapeUnit);
}

/** Someone else's text, unable to pass for a second row or line. */
export function oneLine(text: string): string {
  return harmless(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
}

/** A value that is not known stays in the output as null, so that every row has the same keys. */
export function toJson(value: unknown, indent?: number): string {
  return harmless(JSON.stringify(value, (_key, field: unknown) => field ?? null, indent));
}

/** A result: standard output. */
export function print(text: string): void {
  if (text !== "") process.stdout.write(`${harmless(text)}\n`);
}

/** Progress or a warning: standard error. */
export function note(text: string): void {
  process.stderr.write(`${harmless(text)}\n`);
}

/** Prints a command's result, as JSON or for people. */
export function show({ json }: { json?: boolean }, result: unknown, forPeople: () => string): void {
  print(json ? toJson(result, 2) : forPeople());
}

/** Writes exact bytes, and resolves once the system has taken them. False if nobody reads any more. */
export function writeOut(data: string | Uint8Array): Promise<boolean> {
  // Writes to files and pipes are synchronous. Without a turn of the event loop, a long listing would miss Ctrl-C.
  return new Promise((resolve) => process.stdout.write(data, (error) => setImmediate(resolve, !error)));
}
