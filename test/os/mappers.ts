import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, describe, onTestFinished } from "vitest";
import type { MapperName } from "../../src/os/disk.js";
import { systemDisk } from "../../src/os/system-disk.js";

/** Why the mmap-io mapper cannot be tested here. CI on Node 20 has no excuse: there its tests fail instead. */
export function mmapIoSkipReason() {
  if (process.env.CI && process.versions.node.startsWith("20.")) return undefined;
  try {
    systemDisk("mmap-io");
  } catch (error) {
    return error.message;
  }
}

export function describeEachMapper(title: string, tests: (mapper: MapperName) => void) {
  describe.each(["libc", "mmap-io"] as const)(`${title}, on %s`, (mapper) => {
    const reason = mapper === "mmap-io" ? mmapIoSkipReason() : undefined;
    beforeEach(({ skip }) => {
      skip(!existsSync("/proc/self/maps"), "needs /proc to see what is mapped");
      skip(reason !== undefined, reason);
    });
    tests(mapper);
  });
}

/** Removed when the test ends. */
export function scratchDirectory() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "jettison-")));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** The kernel's own list of this process's mappings of a file, or of the files under a directory. */
export function kernelMappings(path: string) {
  return readFileSync("/proc/self/maps", "utf8")
    .split("\n")
    .filter((line) => line.includes(path));
}

/** One field of the kernel's description of a file's only mapping, such as "Rss" or "VmFlags". */
export function mappingDetail(path: string, field: string) {
  const description = readFileSync("/proc/self/smaps", "utf8").split(`${path}\n`)[1];
  return new RegExp(`^${field}: +(.*)$`, "m").exec(description)[1].trim();
}
