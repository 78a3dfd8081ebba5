// i16 code, i8 language, i16 version, i32 opaque, i32 flag, i32 length + remark, i32 length + fields.
// A field is i16 length + name, i32 length + value.
import { malformed } from "../../format/index.js";
import { PROTOCOL_VERSION } from "../codes.js";
import type { Command, Envelope, Reply } from "../command.js";

const AT = { code: 0, language: 2, version: 3, opaque: 5, flag: 9, remark: 13 } as const;
const NAME_LENGTH_BYTES = 2;
const VALUE_LENGTH_BYTES = 4;
const FIXED_BYTES = AT.remark + 2 * VALUE_LENGTH_BYTES;
const MAX_SHARED_TEXT_BYTES = 1024;

/** A language travels as its position in this list. */
const LANGUAGES = "JAVA CPP DOTNET PYTHON DELPHI ERLANG RUBY OTHER HTTP GO PHP OMS RUST NODE_JS".split(" ");
/** RocketMQ 4 does not know NODE_JS. */
const OUR_LANGUAGE = LANGUAGES.indexOf("OTHER");

export const MAX_BINARY_CODE = 0x7fff;

export function decodeBinaryHeader(bytes: Buffer, start: number, end: number, body: Buffer): Command {
  if (end - start < FIXED_BYTES) throw overrun();
  const reader = new TextReader(bytes, start + AT.remark, end);
  const remark = reader.text(VALUE_LENGTH_BYTES);
  if (reader.length(VALUE_LENGTH_BYTES) !== end - reader.at) throw overrun();
  const fields: Record<string, string> = {};
  while (reader.at < end) fields[reader.text(NAME_LENGTH_BYTES)] = reader.text(VALUE_LENGTH_BYTES);
  return {
    code: bytes.readInt16BE(start + AT.code),
    flag: bytes.readInt32BE(start + AT.flag),
    opaque: bytes.readInt32BE(start + AT.opaque),
    version: bytes.readInt16BE(start + AT.version),
    language: LANGUAGES[bytes.readUInt8(start + AT.language)] ?? "OTHER",
    remark: remark || undefined,
    fields,
    body,
    format: "binary",
  };
}

/** The header's bytes, after `prefixBytes` that are left for the caller to fill. */
export function encodeBinaryHeader(content: Reply, { flag, opaque }: Envelope, prefixBytes: number): Buffer {
  const remark = content.remark ?? "";
  const texts: string[] = [];
  let fieldBytes = 0;
  for (const name in content.fields) {
    if (content.fields[name] === undefined) continue;
    const value = String(content.fields[name]);
    texts.push(name, value);
    fieldBytes += NAME_LENGTH_BYTES + Buffer.byteLength(name) + VALUE_LENGTH_BYTES + Buffer.byteLength(value);
  }

  const bytes = Buffer.allocUnsafe(prefixBytes + FIXED_BYTES + Buffer.byteLength(remark) + fieldBytes);
  bytes.writeInt16BE(content.code ?? 0, prefixBytes + AT.code);
  bytes.writeUInt8(OUR_LANGUAGE, prefixBytes + AT.language);
  bytes.writeInt16BE(PROTOCOL_VERSION, prefixBytes + AT.version);
  bytes.writeInt32BE(opaque, prefixBytes + AT.opaque);
  bytes.writeInt32BE(flag, prefixBytes + AT.flag);
  let at = writeText(bytes, prefixBytes + AT.remark, VALUE_LENGTH_BYTES, remark);
  at = bytes.writeInt32BE(fieldBytes, at);
  for (let index = 0; index < texts.length; index += 2) {
    at = writeText(bytes, at, NAME_LENGTH_BYTES, texts[index]!);
    at = writeText(bytes, at, VALUE_LENGTH_BYTES, texts[index + 1]!);
  }
  return bytes;
}

function writeText(bytes: Buffer, at: number, lengthBytes: number, text: string): number {
  const length = bytes.write(text, at + lengthBytes);
  return bytes.writeUIntBE(length, at, lengthBytes) + length;
}

class TextReader {
  /**
   * A call into native code costs more than a short field does, so ASCII fields are cut from this one string. A piece
   * keeps the whole in memory, and a name may be kept for long, so a large header has none.
   */
  private readonly latin1: string | undefined;
  private readonly start: number;

  constructor(
    private readonly bytes: Buffer,
    public at: number,
    private readonly end: number,
  ) {
    this.start = at;
    this.latin1 = end - at > MAX_SHARED_TEXT_BYTES ? undefined : bytes.toString("latin1", at, end);
  }

  length(lengthBytes: number): number {
    if (this.at + lengthBytes > this.end) throw overrun();
    const length = this.bytes.readUIntBE(this.at, lengthBytes);
    this.at += lengthBytes;
    if (this.at + length > this.end) throw overrun();
    return length;
  }

  text(lengthBytes: number): string {
    const length = this.length(lengthBytes);
    const from = this.at;
    this.at += length;
    if (this.latin1 === undefined) return this.bytes.toString("utf8", from, this.at);
    for (let index = from; index < this.at; index++) {
      if (this.bytes[index]! > 0x7f) return this.bytes.toString("utf8", from, this.at);
    }
    return this.latin1.slice(from - this.start, this.at - this.start);
  }
}

function overrun(): Error {
  return malformed("The lengths inside a frame's binary header do not add up.");
}
