import { existsSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { MappedFileQueue } from "../../src/entries/mapped.js";
import { describeEachMapper, kernelMappings, scratchDirectory } from "../os/mappers.js";
import { systemFailure, watchedPool } from "./watched-pool.js";

const FILE_BYTES = 6000;
const GRACE_MS = 3000;

describeEachMapper("a queue of mapped files", (mapper) => {
  /** Each file starts with its own number. */
  function newQueue(files, poolOptions) {
    const watched = watchedPool(mapper, poolOptions);
    const root = scratchDirectory();
    const directory = join(root, "topic/0");
    const queue = new MappedFileQueue(watched.pool, { directory, fileSizeBytes: FILE_BYTES });
    onTestFinished(() => queue.shutdown(0));
    for (let i = 0; i < files; i++) queue.fileForWriting(i * FILE_BYTES, 1).write(0, Buffer.of(i));
    return { ...watched, root, directory, queue };
  }

  test("names its files for their offsets, and passes over strangers", () => {
    const { directory, queue } = newQueue(2);
    expect(readdirSync(directory).sort()).toEqual(["00000000000000000000", "00000000000000006000"]);
    writeFileSync(join(directory, "00000000000000012000.bak"), "");
    expect(queue.list()).toEqual([0, FILE_BYTES]);
    expect(queue.fileAt(FILE_BYTES + 5).read(0, 1)).toEqual(Buffer.of(1));
  });

  test("destroy takes the files, mapped or not, and their directory", async () => {
    const { pool, directory, queue, unmapCounts } = newQueue(4, { maxMappedFiles: 2 });
    await queue.destroy(GRACE_MS);
    expect([kernelMappings(directory), existsSync(directory), unmapCounts()]).toEqual([[], false, [1, 1, 1, 1]]);
    expect(pool).toMatchObject({ mappedFiles: 0, mappedBytes: 0 });
    expect(() => queue.fileForWriting(0, 1)).toThrow(expect.objectContaining({ code: "STORE_CLOSED" }));
  });

  test("all holders share one grace period", async () => {
    const { directory, queue, advance } = newQueue(3);
    const holds = queue.list().map((offset) => queue.fileAt(offset).hold());
    const destroyed = queue.destroy(GRACE_MS);
    await advance(GRACE_MS - 1);
    expect(holds.map((hold) => hold.read(0, 1)[0])).toEqual([0, 1, 2]);
    await advance(1);
    await destroyed;
    expect([kernelMappings(directory), existsSync(directory)]).toEqual([[], false]);
  });

  test("destroy follows a rename, and spares a new queue at the old path", async () => {
    const { pool, root, directory, queue } = newQueue(2);
    const trash = join(root, "trash");
    renameSync(directory, trash);
    queue.relocate(trash);
    const heir = new MappedFileQueue(pool, { directory, fileSizeBytes: FILE_BYTES });
    heir.fileForWriting(0, 1);
    await queue.destroy(GRACE_MS);
    expect([existsSync(trash), heir.list(), pool.mappedFiles]).toEqual([false, [0], 1]);
    await heir.destroy(0);
  });

  test("retries the removal of its directory", async () => {
    const { disk, directory, queue, timers, advance } = newQueue(1);
    vi.spyOn(disk, "removeTree").mockRejectedValueOnce(systemFailure("EIO"));
    const destroyed = queue.destroy(0);
    await expect.poll(() => timers.size, { timeout: 60_000 }).toBe(1);
    expect(existsSync(directory)).toBe(true);
    await advance(5000);
    await destroyed;
    expect(existsSync(directory)).toBe(false);
  });

  test("keeps to the mapping budget within one synchronous loop, and loses no byte by it", () => {
    const { pool, directory, queue } = newQueue(200, { maxMappedFiles: 5 });
    for (let i = 0; i < 200; i++) {
      expect(queue.fileAt(i * FILE_BYTES).read(0, 1)[0]).toBe(i);
      expect(pool).toMatchObject({ mappedFiles: 5, mappedBytes: 5 * FILE_BYTES });
    }
    expect(kernelMappings(directory)).toHaveLength(5);
  });

  test("the budget evicts no file that is held or being flushed", async () => {
    const { pool, queue, unmapCounts } = newQueue(2, { maxMappedFiles: 2 });
    const hold = queue.fileAt(0).hold();
    const flushing = queue.flush(FILE_BYTES, FILE_BYTES + 1);
    for (const file of [2, 3]) queue.fileForWriting(file * FILE_BYTES, 1);
    expect(unmapCounts()).toEqual([0, 0, 1, 0]);
    hold.release();
    await flushing;
    queue.fileForWriting(4 * FILE_BYTES, 1);
    expect(pool.mappedFiles).toBe(2);
  });

  test("a flush reaches every file in its range, evicted ones too", async () => {
    const { disk, directory, queue, mappings } = newQueue(3, { maxMappedFiles: 2 });
    const synced = [];
    const { open } = disk;
    disk.open = (path, mode) => Object.assign(open(path, mode), { sync: async () => synced.push(path) });
    await queue.flush(10, 2 * FILE_BYTES + 20);
    expect(synced).toEqual([join(directory, "00000000000000000000")]);
    expect(mappings.map(({ sync }) => sync.mock.calls)).toEqual([[], [[0, FILE_BYTES]], [[0, 20]]]);
  });
});
