import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { libc } from "../../src/os/libc.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { describeEachMapper, kernelMappings, mappingDetail, scratchDirectory } from "./mappers.js";

const MIB = 1024 * 1024;
const WRITABLE = { writable: true, access: "sequential" } as const;

describeEachMapper("a mapping", (mapper) => {
  function newFile(sizeBytes = MIB) {
    const path = join(scratchDirectory(), "file");
    const file = systemDisk(mapper).open(path, "create");
    onTestFinished(() => file.close());
    file.resize(sizeBytes);
    return { path, file };
  }

  test("shares its bytes with the file, both ways", async () => {
    const { path, file } = newFile();
    const mapping = file.map(MIB, WRITABLE);
    const view = mapping.view(4093, 10);
    view.write("mapped");
    file.write(Buffer.from("file"), 4099);
    expect(view.toString()).toBe("mappedfile");
    expect(readFileSync(path).toString("latin1", 4093, 4103)).toBe("mappedfile");
    await mapping.unmap();
  });

  test("outlives the descriptor and the name of its file", async () => {
    const { path, file } = newFile();
    const mapping = file.map(MIB, WRITABLE);
    file.close();
    await systemDisk(mapper).unlink(path);
    mapping.view(MIB - 4, 4).write("last");
    await mapping.sync(0, MIB);
    expect(mapping.view(MIB - 4, 4).toString()).toBe("last");
    await mapping.unmap();
  });

  test("leaves the process when unmap resolves, though a view is still referenced", async () => {
    const { path, file } = newFile();
    const mapping = file.map(MIB, WRITABLE);
    const views = [mapping.view(0, MIB).fill(1)];
    expect(kernelMappings(path)).toHaveLength(1);
    await mapping.unmap();
    expect(kernelMappings(path)).toEqual([]);
    expect(views.length).toBe(1);
    expect(readFileSync(path).equals(Buffer.alloc(MIB, 1))).toBe(true);
  });

  test("leaves the process before unmapNow returns, and takes no later mapping with it", async () => {
    const { path, file } = newFile();
    file.map(MIB, WRITABLE).unmapNow();
    expect(kernelMappings(path)).toEqual([]);
    const successor = file.map(MIB, WRITABLE);
    await file.map(MIB, WRITABLE).unmap();
    expect(kernelMappings(path)).toHaveLength(1);
    await successor.unmap();
  });

  test("refuses all use once unmapping has begun", async () => {
    const mapping = newFile().file.map(MIB, WRITABLE);
    const unmapping = mapping.unmap();
    expect(() => mapping.view(0, 1)).toThrow("no longer mapped");
    expect(() => mapping.unmapNow()).toThrow("no longer mapped");
    await expect(mapping.unmap()).rejects.toThrow("no longer mapped");
    await expect(mapping.sync(0, 1)).rejects.toThrow("no longer mapped");
    await expect(mapping.prefault(0, 1)).resolves.toBeUndefined();
    await unmapping;
  });

  test.each([
    [-1, 1],
    [0, -1],
    [MIB, 1],
    [1, MIB],
    [NaN, 1],
  ])("refuses a view or a sync at %d of %d bytes", async (position, lengthBytes) => {
    const mapping = newFile().file.map(MIB, WRITABLE);
    expect(() => mapping.view(position, lengthBytes)).toThrow(RangeError);
    await expect(mapping.sync(position, lengthBytes)).rejects.toThrow(RangeError);
    await expect(mapping.prefault(position, lengthBytes)).resolves.toBeUndefined();
    await mapping.unmap();
  });

  test("is read-only and without read-ahead when asked", async () => {
    const { path, file } = newFile();
    const flagsOf = async (options) => {
      const mapping = file.map(MIB, options);
      const flags = mappingDetail(path, "VmFlags").split(" ");
      await mapping.unmap();
      return flags.filter((flag) => ["wr", "rr"].includes(flag));
    };
    expect(await flagsOf(WRITABLE)).toEqual(["wr"]);
    expect(await flagsOf({ writable: false, access: "random" })).toEqual(["rr"]);
  });

  test("pre-faults an unaligned range without changing a byte", async () => {
    const { path, file } = newFile();
    file.write(Buffer.alloc(MIB, 7), 0);
    const mapping = file.map(MIB, WRITABLE);
    expect(parseInt(mappingDetail(path, "Rss"))).toBe(0);
    await mapping.prefault(1, 2 * MIB);
    expect(parseInt(mappingDetail(path, "Rss"))).toBe(1024);
    expect(mapping.view(0, MIB).equals(Buffer.alloc(MIB, 7))).toBe(true);
    await mapping.unmap();
  });

  test("serves thousands of unaligned syncs at once", async () => {
    const mapping = newFile().file.map(MIB, WRITABLE);
    const results = await Promise.allSettled(Array.from({ length: 3000 }, (_, i) => mapping.sync(i * 301, 17)));
    expect(results.filter(({ status }) => status === "rejected")).toEqual([]);
    await mapping.unmap();
  });

  test("a failed sync rejects with the system's own code", async () => {
    const { path, file } = newFile();
    const mapping = file.map(MIB, WRITABLE);
    const { msync } = libc();
    // Flags that msync(2) refuses, so that a real errno travels from the worker thread.
    const refused = (address, length, _flags, done) => msync.async(address, length, -1, done);
    libc().msync = Object.assign(() => 0, { async: refused });
    onTestFinished(() => void (libc().msync = msync));
    await expect(mapping.sync(0, MIB)).rejects.toMatchObject({ code: "EINVAL", syscall: "msync", path });
    await mapping.unmap();
  });

  test("thousands can be made and unmapped at once", async () => {
    const { path, file } = newFile(4096);
    const mappings = Array.from({ length: 2000 }, () => file.map(4096, WRITABLE));
    expect(kernelMappings(path)).toHaveLength(2000);
    await Promise.all(mappings.map((mapping) => mapping.unmap()));
    expect(kernelMappings(path)).toEqual([]);
  });

  test("that the system refuses gives a coded error", () => {
    const { path, file } = newFile();
    expect(() => file.map(2 ** 52, WRITABLE)).toThrow(expect.objectContaining({ code: "MAPPING_LIMIT" }));
    const readOnly = systemDisk(mapper).open(path, "read");
    expect(() => readOnly.map(MIB, WRITABLE)).toThrow(expect.objectContaining({ code: "EACCES", path }));
    readOnly.close();
  });
});
