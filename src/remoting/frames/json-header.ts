import { JettisonError } from "../../api/index.js";
import { PROTOCOL_VERSION } from "../codes.js";
import type { Envelope, Fields, Header, Reply } from "../command.js";

type Unchecked = Partial<Record<string, unknown>>;

/** Headers are standard JSON, so the native parser serves; unlike bodies, they are on every message's path. */
export function decodeJsonHeader(bytes: Buffer, start: number, end: number): Header {
  let header: Unchecked;
  try {
    header = (JSON.parse(bytes.toString("utf8", start, end)) ?? {}) as Unchecked;
  } catch (cause) {
    throw new JettisonError("MALFORMED_DATA", "A frame's header is not JSON.", { cause });
  }
  return {
    code: integer(header.code, "code"),
    flag: integer(header.flag ?? 0, "flag"),
    opaque: integer(header.opaque ?? 0, "opaque"),
    version: integer(header.version ?? 0, "version"),
    language: typeof header.language === "string" ? header.language : "OTHER",
    remark: typeof header.remark === "string" ? header.remark : undefined,
    fields: textFields(header.extFields ?? {}),
  };
}

/** The header's bytes, after `prefixBytes` that are left for the caller to fill. */
export function encodeJsonHeader(content: Reply, { flag, opaque }: Envelope, prefixBytes: number): Buffer {
  let fields = "";
  for (const name in content.fields) {
    const value = content.fields[name];
    if (value === undefined) continue;
    fields += `${fields && ","}${literal(name)}:${typeof value === "string" ? literal(value) : `"${value}"`}`;
  }
  const remark = content.remark === undefined ? "" : `"remark":${JSON.stringify(content.remark)},`;
  const text =
    `{"code":${content.code ?? 0},"extFields":{${fields}},"flag":${flag},"language":"OTHER",` +
    `"opaque":${opaque},${remark}"version":${PROTOCOL_VERSION}}`;
  return Buffer.from(" ".repeat(prefixBytes) + text);
}

const NEEDS_NO_ESCAPE = /^\w*$/;

function literal(text: string): string {
  return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
}

function integer(value: unknown, name: string): number {
  if (typeof value === "number" && (value | 0) === value) return value;
  throw new JettisonError("MALFORMED_DATA", `A frame's ${name} is not a 32-bit integer.`);
}

/** Java reads a number or a boolean as its text, and some clients rely on that. */
function textFields(fields: unknown): Fields {
  if (typeof fields !== "object" || Array.isArray(fields)) throw badFields();
  const values = fields as Unchecked;
  for (const name in values) {
    const value = values[name];
    if (typeof value === "string") continue;
    if (typeof value === "number" || typeof value === "boolean") values[name] = String(value);
    else if (value === null) delete values[name];
    else throw badFields();
  }
  return values as Fields;
}

function badFields(): JettisonError {
  return new JettisonError("MALFORMED_DATA", "A frame's extFields is not an object of texts.");
}
