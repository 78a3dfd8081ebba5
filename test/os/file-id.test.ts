import { join } from "node:path";
import { expect, test } from "vitest";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { scratchDirectory } from "./mappers.js";

test.each([
  ["real", systemDisk()],
  ["simulated", new SimulatedDisk()],
])("on the %s disk, a file keeps its id through a rename, and its replacement has another", (_, disk) => {
  const dir = scratchDirectory();
  disk.makeDirectory(dir);
  const [first, second] = ["first", "second"].map((name) => disk.open(join(dir, name), "create"));
  expect(disk.stat(join(dir, "first")).fileId).toBe(first.stat().fileId);
  disk.rename(join(dir, "second"), join(dir, "first"));
  expect(disk.stat(join(dir, "first")).fileId).toBe(second.stat().fileId);
  expect(first.stat().fileId).not.toBe(second.stat().fileId);
  first.close();
  second.close();
});
