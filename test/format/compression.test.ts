import * as zstd from "@bokuweb/zstd-wasm";
import fc from "fast-check";
import { compressFrameSync } from "lz4-napi";
import { execFileSync } from "node:child_process";
import { deflateSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { decompressBody } from "../../src/format/compression.js";

const text = Buffer.from(Array.from({ length: 40_000 }, (_, line) => `order ${line % 977}\n`).join(""));
const withCode = (code) => expect.objectContaining({ code });

beforeAll(() => zstd.init());

/** A frame that does not state its size, like Java's: `blocks` runs of 128 KiB of the letter x. */
function streamedZstd(blocks) {
  const run = (last) => Buffer.from([last ? 3 : 2, 0, 0x10, 0x78]);
  const runs = Array.from({ length: blocks }, (_, index) => run(index === blocks - 1));
  return Buffer.concat([Buffer.from("28b52ffd0058", "hex"), ...runs]);
}

describe.each([
  ["zlib", (bytes) => deflateSync(bytes)],
  ["lz4", (bytes) => compressFrameSync(bytes, { blockChecksums: true, contentChecksum: true })],
  ["zstd", (bytes) => Buffer.from(zstd.compress(bytes, 3))],
])("%s", (compression, compress) => {
  test.each([0, 1, 300, text.length])("gives back %i bytes", async (length) => {
    const body = text.subarray(0, length);
    expect((await decompressBody({ body: compress(body), compression })).equals(body)).toBe(true);
  });

  test("refuses to expand past the limit", async () => {
    const body = compress(Buffer.alloc(8_000_000));
    await expect(decompressBody({ body, compression }, 1_000_000)).rejects.toEqual(withCode("MESSAGE_TOO_LARGE"));
  });

  test("a body that is cut short is malformed", async () => {
    const whole = compress(text.subarray(0, 2000));
    for (let end = 0; end < whole.length; end += 7) {
      const body = whole.subarray(0, end);
      await expect(decompressBody({ body, compression })).rejects.toEqual(withCode("MALFORMED_DATA"));
    }
  });

  test("a damaged body gives bytes or a coded error", async () => {
    const survives = async (at, value) => {
      const body = compress(text.subarray(0, 500));
      body[at % body.length] = value;
      const result = await decompressBody({ body, compression }).catch((error) => error.code);
      expect(Buffer.isBuffer(result) || ["MALFORMED_DATA", "MESSAGE_TOO_LARGE"].includes(result)).toBe(true);
    };
    await fc.assert(fc.asyncProperty(fc.nat(), fc.nat(255), survives), { seed: 9, numRuns: 200 });
  });
});

test("a zstd frame that does not state its size is read, within the limit", async () => {
  const body = await decompressBody({ body: streamedZstd(24), compression: "zstd" });
  expect(body.equals(Buffer.alloc(24 * 128 * 1024, "x"))).toBe(true);
  const huge = decompressBody({ body: streamedZstd(10_000), compression: "zstd" });
  await expect(huge).rejects.toEqual(withCode("MESSAGE_TOO_LARGE"));
});

test("a body that is not compressed is returned as it is", async () => {
  expect(await decompressBody({ body: text, compression: undefined })).toBe(text);
});

test.each(["before", "after"])("a host that starts zstd-wasm %s us harms no body, and is not harmed", (when) => {
  const program = `
    import { setTimeout as sleep } from "node:timers/promises";
    import { decompressBody } from "jettison-mq";
    const body = Buffer.from("28b52ffd200421000070616964", "hex");
    const ours = async () => console.log(String(await decompressBody({ body, compression: "zstd" })));
    if (process.argv[1] === "after") await ours();
    const zstd = await import("@bokuweb/zstd-wasm");
    const theirs = () => console.log(String(Buffer.from(zstd.decompress(body))));
    await zstd.init();
    theirs();
    await ours();
    // A repeated init resolves before it has done its harm.
    await sleep(300);
    theirs();
    await ours();`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", program, when], { encoding: "utf8" });
  expect(output).toBe("paid\n".repeat(when === "after" ? 5 : 4));
});
