import { isUtf8 } from "node:buffer";
import { errorMessage } from "../api/index.js";
import { decompressBody } from "../format/index.js";
import type { ReadMessage } from "./backend.js";
import { fail } from "./exit.js";
import { harmless, toJson, writeOut } from "./output.js";
import type { Sink } from "./peek.js";

interface PrintFlags {
  max?: number | undefined;
  raw?: boolean;
  json?: boolean;
}

const LINE_END = Buffer.from("\n");
/** Output is gathered up to this size only, since a few small records can decompress to gigabytes. */
const WRITE_BYTES = 1024 * 1024;

/** Prints messages until --max is reached or nobody reads any more. */
export function printer(flags: PrintFlags): Sink {
  let left = flags.max ?? Infinity;
  return async (messages) => {
    const parts: Buffer[] = [];
    let partsBytes = 0;
    const wanted = messages.slice(0, left);
    for (const message of wanted) {
      const rendered = render(message.compression ? await decompressed(message) : message, flags);
      parts.push(rendered, ...(flags.raw ? [] : [LINE_END]));
      partsBytes += rendered.length;
      if (partsBytes < WRITE_BYTES && message !== wanted.at(-1)) continue;
      if (!(await writeOut(Buffer.concat(parts.splice(0))))) return "unread";
      partsBytes = 0;
    }
    left -= wanted.length;
    return left > 0 ? "more" : "enough";
  };
}

function render(message: ReadMessage, { json }: PrintFlags): Buffer {
  const { body } = message;
  if (!json) return process.stdout.isTTY ? Buffer.from(harmless(body.toString())) : body;
  const bodyEncoding = isUtf8(body) ? "utf8" : "base64";
  return Buffer.from(toJson({ ...message, body: body.toString(bodyEncoding), bodyEncoding }));
}

/** One bad body must not hide the messages behind it: it is shown as it is stored, and the command fails. */
async function decompressed(message: ReadMessage): Promise<ReadMessage> {
  try {
    return { ...message, body: await decompressBody(message), compression: undefined };
  } catch (error) {
    fail(`The message ${message.msgId} is shown as it is stored. ${errorMessage(error)}`);
    return message;
  }
}
