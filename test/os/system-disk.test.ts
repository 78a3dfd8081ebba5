import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { background } from "../../src/os/lanes.js";
import { libc, systemError } from "../../src/os/libc.js";
import { systemDisk } from "../../src/os/system-disk.js";
import { mapFailure } from "../../src/os/system-mapping.js";
import { mmapIoSkipReason, scratchDirectory } from "./mappers.js";

const MIB = 1024 * 1024;
const disk = systemDisk();
const withCode = (code) => expect.objectContaining({ code });

function open(path = join(scratchDirectory(), "file"), mode = "create") {
  const file = disk.open(path, mode);
  onTestFinished(() => file.close());
  return Object.assign(file, { content: () => fs.readFileSync(path) });
}

function replaceNative(name, replacement) {
  const original = libc()[name];
  libc()[name] = replacement;
  onTestFinished(() => void (libc()[name] = original));
}

const openDescriptors = () => fs.readdirSync("/dev/fd").length;

describe("names", () => {
  test("what is missing is undefined to a look, and no error to a removal", async () => {
    const dir = scratchDirectory();
    fs.writeFileSync(join(dir, "file"), "");
    for (const path of [join(dir, "missing"), join(dir, "file/below")]) {
      expect([disk.list(path), disk.stat(path), disk.readFile(path)]).toEqual([undefined, undefined, undefined]);
    }
    await disk.unlink(join(dir, "missing"));
    await disk.removeTree(join(dir, "missing"));
    expect(() => disk.open(join(dir, "missing"), "write")).toThrow(withCode("ENOENT"));
    await expect(disk.syncDirectory(join(dir, "missing"))).rejects.toEqual(withCode("ENOENT"));
  });

  test.each([false, true])(
    "a removal does not follow a symbolic link, though a list does (wide: %s)",
    async (isWide) => {
      const wideness = vi.spyOn(background, "isWide", "get").mockReturnValue(isWide);
      onTestFinished(() => wideness.mockRestore());
      const descriptors = openDescriptors();
      const [tree, elsewhere] = [scratchDirectory(), scratchDirectory()];
      fs.writeFileSync(join(elsewhere, "precious"), "kept");
      disk.makeDirectory(join(tree, "a/b/c"));
      fs.writeFileSync(join(tree, "a/b/c/file"), "");
      for (const link of ["link", "a/link"]) fs.symlinkSync(elsewhere, join(tree, link));
      fs.symlinkSync("nowhere", join(tree, "dangling"));
      const kinds = Object.fromEntries(disk.list(tree).map(({ name, isDirectory }) => [name, isDirectory]));
      expect(kinds).toEqual({ a: true, link: true, dangling: false });

      await disk.removeTree(join(tree, "link"));
      await disk.removeTree(tree);
      expect(disk.stat(tree)).toBeUndefined();
      expect(disk.readFile(join(elsewhere, "precious")).toString()).toBe("kept");
      expect(openDescriptors()).toBe(descriptors);
    },
  );

  test("a pin holds one descriptor until it is let go, and never fails", async () => {
    const dir = scratchDirectory();
    fs.writeFileSync(join(dir, "file"), "");
    execFileSync("mkfifo", [join(dir, "pipe")]);
    const descriptors = openDescriptors();
    const pins = ["file", "pipe", "missing"].map((name) => disk.pin(join(dir, name)));
    expect(openDescriptors()).toBe(descriptors + 2);
    await Promise.all(pins.map((letGo) => letGo()));
    expect(openDescriptors()).toBe(descriptors);
  });

  test("after a sync, thousands of removals put two requests at a time on the thread pool", async () => {
    const dir = scratchDirectory();
    await disk.syncDirectory(dir);
    const requests = () => process.getActiveResourcesInfo().filter((kind) => kind === "FSReqCallback").length;
    const before = requests();
    const removals = Array.from({ length: 2000 }, (_, i) => disk.removeTree(join(dir, String(i))));
    // The limiter starts a task one microtask later, and no request can end before the next turn of the event loop.
    for (let count = 0; count < 10; count++) await undefined;
    expect(requests() - before).toBe(2);
    await Promise.all(removals);
  });

  test("thousands of syncs at once leave no descriptor open", async ({ skip }) => {
    skip(process.platform !== "linux", "needs syncfs and /proc");
    const dir = fs.mkdtempSync("/dev/shm/jettison-");
    onTestFinished(() => fs.rmdirSync(dir));
    const before = openDescriptors();
    await Promise.all(Array.from({ length: 1000 }, () => [disk.syncDirectory(dir), disk.syncFileSystem(dir)]).flat());
    expect(openDescriptors()).toBe(before);
  });

  test("space is that of the directory's file system", () => {
    const dir = scratchDirectory();
    const { freeBytes, totalBytes } = disk.space(dir);
    const dfKib = execFileSync("df", ["-Pk", dir], { encoding: "utf8" }).split("\n")[1].split(/ +/)[1];
    expect(Math.ceil(totalBytes / 1024)).toBe(Number(dfKib));
    expect(freeBytes).toBeGreaterThan(MIB);
    expect(totalBytes).toBeGreaterThanOrEqual(freeBytes);
    expect(() => disk.space(join(dir, "missing"))).toThrow(withCode("ENOENT"));
  });

  test("space is counted in the file system's own unit, not in its preferred size for transfers", () => {
    const [bsize, frsize, blocks, bfree, bavail] = [BigInt(MIB), 4096n, 1000n, 30n, 20n];
    replaceNative("statvfs", (_path, status) => (status.set([bsize, frsize, blocks, bfree, bavail]), 0));
    expect(disk.space(scratchDirectory())).toEqual({ freeBytes: 20 * 4096, totalBytes: 1000 * 4096 });
  });
});

describe("an open file", () => {
  test("has removals give way to its sync", async () => {
    const giveWay = vi.spyOn(background, "giveWay");
    onTestFinished(() => giveWay.mockRestore());
    await open().sync();
    expect(giveWay).toHaveBeenCalled();
  });

  test("keeps its content when created again, and reads up to its end", async () => {
    const path = join(scratchDirectory(), "file");
    open(path).write(Buffer.from("abcdef"), 2);
    const file = open(path);
    const target = Buffer.alloc(8, "-");
    expect(file.read(target, 4)).toBe(4);
    expect(target.toString()).toBe("cdef----");
    file.setModified(1_700_000_000_000);
    await file.sync();
    await disk.unlink(path);
    expect(file.stat()).toMatchObject({ sizeBytes: 8, links: 0, modifiedMs: 1_700_000_000_000 });
  });

  test.each(["posix_fallocate", "rewriting"])("reserves blocks by %s, and keeps the content", (method) => {
    if (method === "rewriting") replaceNative("posixFallocate", undefined);
    const file = open();
    file.resize(8 * MIB);
    file.write(Buffer.from("kept"), 2 * MIB);
    const before = file.content();
    file.reserve(0, 0);
    file.reserve(MIB, 2.5 * MIB);
    expect(file.stat().allocatedBytes).toBeGreaterThanOrEqual(2.5 * MIB);
    expect(file.stat().allocatedBytes).toBeLessThan(3 * MIB);
    expect(file.content().equals(before)).toBe(true);
  });

  test("punches a hole that zeroes exactly its range", async ({ skip }) => {
    const file = open();
    file.write(Buffer.alloc(MIB, 1), 0);
    skip(!(await file.punchHole(10, MIB - 20)), "the file system cannot punch holes");
    expect(file.content().equals(Buffer.alloc(MIB, 1).fill(0, 10, MIB - 10))).toBe(true);
    expect(file.stat().allocatedBytes).toBeLessThan(MIB / 4);
  });

  test("tells a failed reservation, punch or lock from one that is unsupported or taken", async ({ skip }) => {
    skip(process.platform !== "linux", "needs fallocate");
    const path = join(scratchDirectory(), "file");
    open(path).resize(MIB);
    const readOnly = open(path, "read");
    expect(() => readOnly.reserve(0, MIB)).toThrow(withCode("EBADF"));
    await expect(readOnly.punchHole(0, MIB)).rejects.toEqual(withCode("EBADF"));
    expect(() => readOnly.tryLock()).toThrow(withCode("EBADF"));

    // Without KEEP_SIZE, Linux answers a punch as a file system without holes does.
    const { fallocate } = libc();
    replaceNative("fallocate", { async: (fd, _mode, ...rest) => fallocate.async(fd, 2, ...rest) });
    expect(await open(path).punchHole(0, MIB)).toBe(false);
  });

  test("holds its lock against every other open, until it is closed", () => {
    const path = join(scratchDirectory(), "lock");
    const first = open(path);
    expect(first.tryLock()).toBe(true);
    // Closing any descriptor of the file would drop a classic POSIX lock.
    open(path).close();
    expect(open(path).tryLock()).toBe(false);
    first.close();
    expect(open(path).tryLock()).toBe(true);
  });

  test("locks the byte that Java locks", ({ skip }) => {
    skip(!fs.existsSync("/proc/locks"), "needs /proc");
    const path = join(scratchDirectory(), "lock");
    open(path).tryLock();
    expect(fs.readFileSync("/proc/locks", "utf8")).toMatch(new RegExp(`WRITE .*:${fs.statSync(path).ino} 0 0$`, "m"));
  });

  test("never touches another file after it is closed", () => {
    const closed = open();
    closed.close();
    const heir = open();
    expect(() => closed.write(Buffer.from("stray"), 0)).toThrow();
    closed.close();
    expect(heir.stat().sizeBytes).toBe(0);
  });
});

describe("errors", () => {
  test.each(["ENOSPC", "EIO", "EDQUOT"])("%s keeps its name", (code) => {
    expect(systemError(constants.errno[code], "msync", "/x")).toMatchObject({ code, syscall: "msync", path: "/x" });
  });

  test("running out of mappings names the limit to raise", () => {
    expect(mapFailure(constants.errno.ENOMEM, { path: "/x", sizeBytes: 1 }).message).toContain("vm.max_map_count");
  });

  test("an unknown mapper is refused", () => {
    expect(() => systemDisk("mmap")).toThrow(withCode("INVALID_ARGUMENT"));
  });

  async function freshSystemDisk() {
    vi.resetModules();
    return (await import("../../src/os/system-disk.js")).systemDisk;
  }

  test("Windows is pointed to WSL", async () => {
    const fresh = await freshSystemDisk();
    const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
    onTestFinished(() => platform.mockRestore());
    expect(fresh).toThrow(withCode("UNSUPPORTED_PLATFORM"));
    expect(fresh).toThrow("WSL");
  });

  test("a missing mmap-io names the command that installs it", async () => {
    const { createRequire } = await import("node:module");
    const require = createRequire(import.meta.url);
    vi.doMock("node:module", () => ({
      createRequire: () => (name) => require(name.replace("@riaskov/mmap-io", "./not-installed")),
    }));
    onTestFinished(() => vi.doUnmock("node:module"));
    const fresh = await freshSystemDisk();
    expect(() => fresh("mmap-io")).toThrow(withCode("MAPPER_UNAVAILABLE"));
    expect(() => fresh("mmap-io")).toThrow("npm install @riaskov/mmap-io");
  });
});

test("mmap-io loads whatever flags the host program was given", ({ skip }) => {
  const reason = mmapIoSkipReason();
  skip(reason !== undefined, reason);
  const script = `
    import { MappingPool } from "jettison-mq/mapped";
    new MappingPool({ mapper: "mmap-io" });
    console.log(process.argv.slice(1).join(" "));`;
  const args = ["--input-type=module", "-e", script, "host", "--dir", "/nowhere", "--debug"];
  const output = execFileSync(process.execPath, args, { cwd: import.meta.dirname, encoding: "utf8" });
  expect(output).toBe("host --dir /nowhere --debug\n");
});
