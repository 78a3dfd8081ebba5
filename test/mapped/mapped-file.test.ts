import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MappedFile } from "../../src/entries/mapped.js";
import { describeEachMapper, kernelMappings, scratchDirectory } from "../os/mappers.js";
import { systemFailure, watchedPool } from "./watched-pool.js";

const SIZE_BYTES = 65_536;
const GRACE_MS = 3000;
const withCode = (code) => expect.objectContaining({ code });

describeEachMapper("a mapped file", (mapper) => {
  function newFile() {
    const watched = watchedPool(mapper);
    const path = join(scratchDirectory(), "file");
    const file = new MappedFile(watched.pool, { path, sizeBytes: SIZE_BYTES, mode: "create" });
    file.write(100, Buffer.from("cargo"));
    return { ...watched, path, file };
  }

  test("is counted in the totals until destroy has unmapped and unlinked it", async () => {
    const { pool, path, file, unmapCounts } = newFile();
    expect(await file.flush()).toBe(true);
    expect(readFileSync(path).toString("latin1", 100, 105)).toBe("cargo");
    expect(pool).toMatchObject({ mappedFiles: 1, mappedBytes: SIZE_BYTES });
    const copy = file.read(100, 5);

    await Promise.all([file.destroy(GRACE_MS), file.destroy(GRACE_MS)]);
    expect(pool).toMatchObject({ mappedFiles: 0, mappedBytes: 0 });
    expect([kernelMappings(path), existsSync(path), unmapCounts()]).toEqual([[], false, [1]]);
    expect(copy.toString()).toBe("cargo");
  });

  test("stays readable through destroy while it is held, and the last release unmaps it once", async () => {
    const { path, file, advance, timers, unmapCounts } = newFile();
    const [first, last] = [file.hold(), file.hold()];
    expect(file.refCount).toBe(3);
    const destroyed = file.destroy(GRACE_MS);
    expect(file.hold()).toBeUndefined();

    first.release();
    first.release();
    await advance(GRACE_MS - 1);
    expect(() => first.read(100, 5)).toThrow(withCode("HOLD_REVOKED"));
    expect(last.read(100, 5).toString()).toBe("cargo");
    expect([kernelMappings(path).length, existsSync(path), file.refCount]).toEqual([1, true, 1]);

    last.release();
    await destroyed;
    last.release();
    expect([kernelMappings(path), existsSync(path), unmapCounts(), timers.size]).toEqual([[], false, [1], 0]);
  });

  test("revokes a holder that outstays the grace period", async () => {
    const { path, file, advance, unmapCounts } = newFile();
    const hold = file.hold();
    const destroyed = file.destroy(GRACE_MS);
    await advance(GRACE_MS);
    expect(() => hold.read(100, 5)).toThrow(withCode("HOLD_REVOKED"));
    await destroyed;
    hold.release();
    expect([kernelMappings(path), existsSync(path), unmapCounts(), file.refCount]).toEqual([[], false, [1], 0]);
  });

  test.each([
    ["flush", "sync"],
    ["prefault", "prefault"],
  ])("is never unmapped under a %s, even by force", async (operation, systemCall) => {
    const { path, file, mappings, advance, unmapCounts } = newFile();
    let finishCall;
    mappings[0][systemCall].mockReturnValueOnce(new Promise((resolve) => (finishCall = resolve)));
    const running = file[operation](0, SIZE_BYTES);
    const destroyed = file.destroy(GRACE_MS);
    await advance(10 * GRACE_MS);
    file.shutdown(0);
    expect([kernelMappings(path).length, unmapCounts()]).toEqual([1, [0]]);

    finishCall();
    expect(await running).toBe(true);
    await destroyed;
    expect([kernelMappings(path), unmapCounts()]).toEqual([[], [1]]);
    expect(await file[operation](0, SIZE_BYTES)).toBe(false);
  });

  test("reports a failed flush, and gives its hold back", async () => {
    const { file, mappings } = newFile();
    mappings[0].sync.mockRejectedValueOnce(systemFailure("EIO"));
    await expect(file.flush()).rejects.toEqual(withCode("EIO"));
    expect(file.refCount).toBe(1);
    await file.destroy(0);
  });

  test("retries a destroy until the file is gone, and meanwhile says why it is stuck", async () => {
    const { pool, disk, path, file, advance, timers, unmapCounts } = newFile();
    const unlink = vi.spyOn(disk, "unlink");
    for (let failure = 0; failure < 3; failure++) unlink.mockRejectedValueOnce(systemFailure("EBUSY"));
    const destroyed = file.destroy(0);
    for (let failure = 0; failure < 3; failure++) {
      await expect.poll(() => timers.size, { timeout: 60_000 }).toBe(1);
      expect([existsSync(path), [...pool.stuckRemovals.values()]]).toEqual([true, ["EBUSY: injected"]]);
      await advance(5000);
    }
    await destroyed;
    expect([existsSync(path), pool.stuckRemovals.size, unmapCounts()]).toEqual([false, 0, [1]]);
  });

  test("stops retrying when its signal fires", async () => {
    const { disk, file } = newFile();
    const controller = new AbortController();
    vi.spyOn(disk, "unlink").mockImplementation(async () => {
      controller.abort(new Error("closing"));
      throw systemFailure("EBUSY");
    });
    await expect(file.destroy(0, controller.signal)).rejects.toThrow("closing");
  });

  test("refuses what would crash the process", async () => {
    const { pool, path, file } = newFile();
    const readOnly = new MappedFile(pool, { path, sizeBytes: SIZE_BYTES, mode: "read" });
    expect(() => readOnly.write(0, Buffer.from("x"))).toThrow(withCode("STORE_READ_ONLY"));
    expect(() => file.read(SIZE_BYTES - 1, 2)).toThrow(withCode("INVALID_ARGUMENT"));
    expect(() => file.write(-1, Buffer.from("x"))).toThrow(withCode("INVALID_ARGUMENT"));
    await readOnly.shutdownAndCleanUp(0);
    await file.destroy(0);
    expect(() => file.read(0, 1)).toThrow(withCode("HOLD_REVOKED"));
    expect(() => file.write(0, Buffer.from("x"))).toThrow(withCode("HOLD_REVOKED"));

    writeFileSync(path, "short");
    const mapShortFile = () => new MappedFile(pool, { path, sizeBytes: SIZE_BYTES, mode: "write" });
    expect(mapShortFile).toThrow(withCode("STORE_CORRUPT"));
    expect(pool.mappedFiles).toBe(0);
  });

  test("is unmapped exactly when shut down and unheld, in any order of calls", async () => {
    const steps = fc.array(fc.oneof(fc.constantFrom("hold", "hold", "shutdown", "force"), fc.nat(3)));
    const property = fc.asyncProperty(steps, async (script) => {
      const { file, unmapCounts } = newFile();
      const [holds, live] = [[], new Set()];
      let isShutDown = false;
      for (const step of script) {
        if (step === "hold") {
          const hold = file.hold();
          expect(hold === undefined).toBe(isShutDown);
          if (hold) live.add(hold);
          holds.push(hold);
        } else if (typeof step === "number") {
          holds[step]?.release();
          live.delete(holds[step]);
        } else {
          file.shutdown(step === "force" ? 0 : GRACE_MS);
          isShutDown = true;
          if (step === "force") live.clear();
        }
        expect(unmapCounts()).toEqual([isShutDown && live.size === 0 ? 1 : 0]);
        for (const hold of live) expect(hold.read(100, 5).toString()).toBe("cargo");
      }
      await file.shutdownAndCleanUp(0);
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });
});
