import { promisify } from "node:util";
import { inflate } from "node:zlib";
import { errorCode, errorMessage, JettisonError, type Message } from "../api/index.js";
import { isOutOfDescriptors, loadPackage } from "../os/index.js";

/** RocketMQ's producers refuse a body over 4 MiB, before they compress it, unless told otherwise. */
export const MAX_DECOMPRESSED_BYTES = 64 * 1024 * 1024;

const DECOMPRESSORS = { zlib: fromZlib, lz4: fromLz4, zstd: fromZstd };

/** What the producer sent. A damaged body is MALFORMED_DATA; one that would exceed `maxBytes`, MESSAGE_TOO_LARGE. */
export async function decompressBody(
  { body, compression }: Pick<Message, "body" | "compression">,
  maxBytes = MAX_DECOMPRESSED_BYTES,
): Promise<Buffer> {
  if (compression === undefined) return body;
  try {
    return await DECOMPRESSORS[compression](body, maxBytes);
  } catch (cause) {
    if (cause instanceof JettisonError || isOutOfDescriptors(cause)) throw cause;
    if (errorCode(cause) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(maxBytes);
    const message = `The body is marked as ${compression}, but does not decompress: ${errorMessage(cause)}`;
    throw new JettisonError("MALFORMED_DATA", message, { cause });
  }
}

function fromZlib(body: Buffer, maxBytes: number): Promise<Buffer> {
  return promisify(inflate)(body, { maxOutputLength: maxBytes });
}

async function fromLz4(body: Buffer, maxBytes: number): Promise<Buffer> {
  if (lz4Bound(body) > maxBytes) throw tooLarge(maxBytes);
  return loadPackage<typeof import("lz4-napi")>("lz4-napi", "UNSUPPORTED").decompressFrame(body);
}

const LZ4 = { magic: 0x184d2204, blockChecksums: 0x10, contentSize: 0x08, dictionary: 0x01, rawBlock: 2 ** 31 };
/** Each byte of an LZ4 block adds at most this much to the output. */
const LZ4_MAX_RATIO = 255;

/** The most that a frame can expand to, from its block headers. The library itself takes no limit. */
function lz4Bound(frame: Buffer): number {
  if (frame.readUInt32LE(0) !== LZ4.magic) throw new Error("it is not an LZ4 frame");
  const flags = frame.readUInt8(4);
  const maxBlockBytes = 4 ** (4 + ((frame.readUInt8(5) >> 4) & 7));
  let at = 7 + (flags & LZ4.contentSize ? 8 : 0) + (flags & LZ4.dictionary ? 4 : 0);
  let bound = 0;
  for (let header = frame.readUInt32LE(at); header !== 0; header = frame.readUInt32LE(at)) {
    const blockBytes = header % LZ4.rawBlock;
    bound += header >= LZ4.rawBlock ? blockBytes : Math.min(maxBlockBytes, blockBytes * LZ4_MAX_RATIO);
    at += 4 + blockBytes + (flags & LZ4.blockChecksums ? 4 : 0);
  }
  return bound;
}

let zstdReady: Promise<void> | undefined;

async function fromZstd(body: Buffer, maxBytes: number): Promise<Buffer> {
  const bound = zstdBound(body);
  if (bound > maxBytes) throw tooLarge(maxBytes);
  // A second `init` of one copy, by us or by the host, leaves its functions on one memory and its views on another.
  const zstd = loadPackage<typeof import("@bokuweb/zstd-wasm")>("@bokuweb/zstd-wasm", "UNSUPPORTED", { ownCopy: true });
  zstdReady ??= zstd.init().catch((error: unknown) => {
    // Reading its file needs a descriptor, which the next call may find.
    zstdReady = undefined;
    throw error;
  });
  await zstdReady;
  const output = zstd.decompress(body, { defaultHeapSize: bound });
  return Buffer.from(output.buffer, output.byteOffset, output.length);
}

const ZSTD = { magic: 0xfd2fb528, singleSegment: 0x20, lastBlock: 1, runBlock: 1, packedBlock: 2, blockBytes: 1 << 17 };

/** The size that a frame states, or the most that its blocks can hold: Java's frames state none. */
function zstdBound(frame: Buffer): number {
  if (frame.readUInt32LE(0) !== ZSTD.magic) throw new Error("it is not a zstd frame");
  const flags = frame.readUInt8(4);
  const single = flags & ZSTD.singleSegment ? 1 : 0;
  const sizeBytes = [single, 2, 4, 8][flags >> 6]!;
  let at = 6 - single + [0, 1, 2, 4][flags & 3]!;
  if (sizeBytes === 8) return Number(frame.readBigUInt64LE(at));
  if (sizeBytes > 0) return frame.readUIntLE(at, sizeBytes) + (sizeBytes === 2 ? 256 : 0);
  for (let bound = 0; ;) {
    const header = frame.readUIntLE(at, 3);
    const [type, blockBytes] = [(header >> 1) & 3, header >> 3];
    bound += type === ZSTD.packedBlock ? ZSTD.blockBytes : blockBytes;
    if (header & ZSTD.lastBlock) return bound;
    at += 3 + (type === ZSTD.runBlock ? 1 : blockBytes);
  }
}

function tooLarge(maxBytes: number): JettisonError {
  return new JettisonError("MESSAGE_TOO_LARGE", `The body may decompress to more than the limit of ${maxBytes} bytes.`);
}
