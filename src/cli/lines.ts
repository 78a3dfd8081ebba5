import { errorCode, JettisonError } from "../api/index.js";

/** Far above any broker's limit on a body. It keeps input that has no line ends from filling the memory. */
export const MAX_INPUT_BYTES = 64 * 1024 * 1024;

export interface LineBatch {
  /** The lines that are not empty, without their ends. */
  lines: string[];
  /** How many lines, empty ones too, were read up to the end of this batch. */
  linesRead: number;
}

/** Lines of UTF-8 text, in batches as they arrive: a file goes fast, and a slow producer is never kept waiting. */
export async function* readLines(input: AsyncIterable<Uint8Array>): AsyncGenerator<LineBatch, void, undefined> {
  let linesRead = 0;
  let unfinished = "";
  let afterCarriageReturn = false;
  for await (const text of decode(input)) {
    const ended = (afterCarriageReturn && text.startsWith("\n") ? text.slice(1) : text).split(/\r\n|\n|\r/);
    afterCarriageReturn = text.endsWith("\r");
    ended[0] = unfinished + ended[0];
    unfinished = ended.pop() ?? "";
    linesRead += ended.length;
    yield { lines: ended.filter((line) => line !== ""), linesRead };
    if (unfinished.length > MAX_INPUT_BYTES) {
      throw new JettisonError("MESSAGE_TOO_LARGE", `Line ${linesRead + 1} is longer than any message may be.`);
    }
  }
  if (unfinished !== "") yield { lines: [unfinished], linesRead: linesRead + 1 };
}

/** The decoder drops a byte-order mark. */
async function* decode(input: AsyncIterable<Uint8Array>): AsyncGenerator<string, void, undefined> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    for await (const chunk of input) yield decoder.decode(chunk, { stream: true });
    yield decoder.decode();
  } catch (error) {
    if (errorCode(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new JettisonError(
      "INVALID_ARGUMENT",
      "Standard input is not UTF-8 text. Convert it (with iconv, say), or send it as one message of bytes with --file.",
    );
  }
}
