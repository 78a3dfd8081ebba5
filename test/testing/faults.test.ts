import { describe, expect, test } from "vitest";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { diskWith, map, text, write } from "./disks.js";

const withCode = (code) => expect.objectContaining({ code });

test("a fault hits the chosen calls, as often as asked or until it is lifted", async () => {
  const disk = await diskWith({ "/a": "a", "/b": "b" });
  disk.fail({ code: "EIO", when: ({ path }) => path === "/a", times: 2 });
  expect(text(disk, "/b")).toBe("b");
  expect(() => disk.stat("/a")).toThrow(withCode("EIO"));
  await expect(disk.unlink("/a")).rejects.toEqual(withCode("EIO"));
  expect(text(disk, "/a")).toBe("a");

  const lift = disk.fail({ code: "EACCES", when: ({ call }) => call === "rename" });
  for (let attempt = 0; attempt < 3; attempt++) expect(() => disk.rename("/a", "/c")).toThrow(withCode("EACCES"));
  lift();
  disk.rename("/a", "/c");
  expect(text(disk, "/c")).toBe("a");
});

test("a full disk takes what fits, and a removed file's space returns when nothing holds it", async () => {
  const disk = new SimulatedDisk({ capacityBytes: 8192 });
  expect(() => write(disk, "/a", Buffer.alloc(9000, 1))).toThrow(withCode("ENOSPC"));
  expect(disk.stat("/a")!.sizeBytes).toBe(8192);
  expect(() => disk.makeDirectory("/d")).toThrow(withCode("ENOSPC"));
  const mapping = map(disk, "/a", 8192);
  await disk.unlink("/a");
  expect(disk.space("/").freeBytes).toBe(0);
  await mapping.unmap();
  expect(disk.space("/").freeBytes).toBe(8192);
});

test("nothing reaches the disk from the operation at which it crashes", async () => {
  const disk = await diskWith({ "/a": "a", "/b": "b" });
  const view = map(disk, "/b", 1).view(0, 1);
  disk.crashAt(disk.operations + 2);
  expect(() => write(disk, "/a", "A")).toThrow(withCode("EIO"));
  view.write("B");
  expect(disk.crashed).toBe(true);
  const image = disk.afterKill();
  expect([text(image, "/a"), text(image, "/b")]).toEqual(["a", "b"]);
});

test("a crash can wait for a step of a deletion", () => {
  const disk = new SimulatedDisk();
  disk.crashAt("committed");
  disk.reached("closed");
  expect(disk.crashed).toBe(false);
  disk.reached("committed");
  expect(disk.crashed).toBe(true);
});

test("a lock is held until its file closes or its process dies", async () => {
  const disk = await diskWith({ "/lock": "lock" });
  const holder = disk.open("/lock", "write");
  expect([holder.tryLock(), disk.open("/lock", "write").tryLock()]).toEqual([true, false]);
  expect(disk.afterKill().open("/lock", "write").tryLock()).toBe(true);
  holder.close();
  expect(disk.open("/lock", "write").tryLock()).toBe(true);
});

test.each([
  () => new SimulatedDisk({ seed: 0.5 }),
  () => new SimulatedDisk({ capacityBytes: -1 }),
  () => new SimulatedDisk().crashAt("commited"),
  () => new SimulatedDisk().crashAt(0),
  () => new SimulatedDisk().fail({ code: "EWHAT" }),
  () => new SimulatedDisk().fail({ code: "EIO", times: 0 }),
])("a request that could never take effect is refused: %s", (request) => {
  expect(request).toThrow(withCode("INVALID_ARGUMENT"));
});

describe("what would kill a real process is listed, also after a crash", () => {
  const misuses = {
    "no block reserved": ({ mapping }) => (mapping.view(4096, 1)[0] = 1),
    "after it was unmapped": ({ mapping }) => {
      const view = mapping.view(0, 1);
      mapping.unmapNow();
      view[0] = 1;
    },
    "view was called after": ({ mapping }) => {
      mapping.unmapNow();
      expect(() => mapping.view(0, 1)).toThrow();
    },
    "unmap was called after": ({ mapping }) => {
      mapping.unmapNow();
      expect(() => mapping.unmapNow()).toThrow();
    },
    "another call was pending": ({ mapping }) => {
      void mapping.prefault(0, 1);
      expect(() => mapping.unmapNow()).toThrow();
    },
    "outside the mapping": ({ mapping }) => expect(() => mapping.view(8192, 1)).toThrow(),
    "read-only mapping": ({ disk, mapping }) => {
      mapping.unmapNow();
      map(disk, "/f", 8192, false).view(0, 1)[0] = 1;
    },
  };

  test.each(Object.entries(misuses))("%s", async (words, misuse) => {
    const disk = await diskWith({ "/f": "a" });
    disk.open("/f", "write").resize(8192);
    const mapping = map(disk, "/f", 8192);
    mapping.view(0, 4096).fill(9);
    expect(disk.violations).toEqual([]);
    misuse({ disk, mapping });
    expect(disk.afterPowerLoss().violations).toEqual([expect.stringContaining(words)]);
  });
});
