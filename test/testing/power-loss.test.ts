import { expect, test } from "vitest";
import { SimulatedDisk } from "../../src/entries/testing.js";
import { diskWith, map, outcomes, text, write } from "./disks.js";

const sectorStarts = (disk, path) => [...disk.readFile(path)].filter((_, at) => at % 512 === 0).join("");

test("unsynced sectors survive in every combination, and synced ones always", async () => {
  const disk = await diskWith({ "/f": Buffer.alloc(1024, 1) });
  const file = disk.open("/f", "write");
  file.write(Buffer.alloc(1024, 2), 0);
  expect(outcomes(disk, (image) => sectorStarts(image, "/f"))).toEqual(["11", "12", "21", "22"]);
  await file.sync();
  expect(outcomes(disk, (image) => sectorStarts(image, "/f"))).toEqual(["22"]);
});

test("a sector can survive at any version since its last sync", async () => {
  const disk = await diskWith({ "/f": "a" });
  for (const version of "bcd") write(disk, "/f", version);
  expect(outcomes(disk, (image) => text(image, "/f"))).toEqual(["a", "b", "c", "d"]);
});

test("a sector written through a mapping can survive half written", async () => {
  const disk = await diskWith({ "/f": Buffer.alloc(512, 1) });
  map(disk, "/f", 512).view(0, 512).fill(2);
  const ends = (image) => `${image.readFile("/f")[0]}${image.readFile("/f")[511]}`;
  expect(outcomes(disk, ends)).toEqual(["11", "21", "22"]);
});

test("a sync covers its own range, and only what was written before it was called", async () => {
  const disk = await diskWith({ "/f": Buffer.alloc(1024, 1) });
  const mapping = map(disk, "/f", 1024);
  const view = mapping.view(0, 1024).fill(2);
  const synced = mapping.sync(10, 20);
  view[0] = 3;
  expect(outcomes(disk, (image) => sectorStarts(image, "/f")[0])).toEqual(["1", "2", "3"]);
  await synced;
  expect(outcomes(disk, (image) => sectorStarts(image, "/f"))).toEqual(["21", "22", "31", "32"]);
});

test("an unsynced append can leave the old size, the new size with zeros, or a part", async () => {
  const disk = await diskWith({ "/f": Buffer.alloc(512, 1) });
  write(disk, "/f", Buffer.alloc(1024, 2), 512);
  const found = outcomes(disk, (image) => sectorStarts(image, "/f"));
  expect(found).toEqual(expect.arrayContaining(["1", "100", "102", "12", "120", "122"]));
});

test("an unsynced hole may or may not be there", async () => {
  const disk = await diskWith({ "/f": Buffer.alloc(8192, 1) });
  const file = disk.open("/f", "write");
  await file.punchHole(100, 8092);
  const shape = (image) =>
    `${image.readFile("/f")[99]} ${image.readFile("/f")[5000]} ${image.stat("/f").allocatedBytes}`;
  expect(outcomes(disk, shape)).toEqual(["1 0 4096", "1 0 8192", "1 1 8192"]);
  await file.sync();
  expect(outcomes(disk, shape)).toEqual(["1 0 4096"]);
});

test("a synced file needs a sync of each new directory above it", async () => {
  const disk = new SimulatedDisk();
  disk.makeDirectory("/a");
  write(disk, "/a/f", "x");
  await disk.open("/a/f", "write").sync();
  await disk.syncDirectory("/a");
  expect(outcomes(disk, (image) => text(image, "/a/f"))).toEqual(["none", "x"]);
  await disk.syncDirectory("/");
  expect(outcomes(disk, (image) => text(image, "/a/f"))).toEqual(["x"]);
});

test("a directory sync does not cover a name made after it was called", async () => {
  const disk = await diskWith({ "/a": "x" });
  disk.rename("/a", "/b");
  const synced = disk.syncDirectory("/");
  disk.rename("/b", "/c");
  await synced;
  expect(
    outcomes(disk, (image) =>
      image
        .list("/")!
        .map(({ name }) => name)
        .join(),
    ),
  ).toEqual(["b", "c"]);
});

test("a rename is atomic across directories, and does not sync the file", async () => {
  const disk = await diskWith({ "/a/f": "new", "/b/f": "old" });
  write(disk, "/a/f", "NEW");
  disk.rename("/a/f", "/b/f");
  const both = (image) => `${text(image, "/a/f")} ${text(image, "/b/f")}`;
  expect(outcomes(disk, both)).toEqual(["NEW old", "new old", "none NEW", "none new"]);
});

test("unsynced unlinks survive in any order", async () => {
  const disk = await diskWith({ "/d/a": "a", "/d/b": "b" });
  await disk.removeTree("/d");
  const both = (image) => `${text(image, "/d/a")} ${text(image, "/d/b")}`;
  expect(outcomes(disk, both)).toEqual(["a b", "a none", "none b", "none none"]);
});

test("a kill loses nothing, but a later power cut still can", async () => {
  const disk = await diskWith({ "/f": "a" });
  map(disk, "/f", 1).view(0, 1).write("b");
  disk.rename("/f", "/g");
  const killed = disk.afterKill();
  expect([text(killed, "/f"), text(killed, "/g")]).toEqual(["none", "b"]);
  const both = (image) => `${text(image, "/f")} ${text(image, "/g")}`;
  expect(outcomes(killed, both)).toEqual(["a none", "b none", "none a", "none b"]);
});

test("a sync that succeeds after a failed one does not write what that one dropped", async () => {
  const disk = await diskWith({ "/f": "a" });
  write(disk, "/f", "b");
  const file = disk.open("/f", "write");
  disk.fail({ code: "EIO", times: 1 });
  await expect(file.sync()).rejects.toMatchObject({ code: "EIO" });
  await file.sync();
  expect(outcomes(disk, (image) => text(image, "/f"))).toEqual(["a", "b"]);
  write(disk, "/f", "b");
  await file.sync();
  expect(outcomes(disk, (image) => text(image, "/f"))).toEqual(["b"]);
});

test("the seed alone decides the order of completions and what a power cut keeps", async () => {
  const run = async (seed) => {
    const disk = new SimulatedDisk({ seed });
    const order: string[] = [];
    const names = [..."abcdefghijklmnop"];
    for (const name of names) write(disk, `/${name}`, name);
    await Promise.all(
      names.map((name) =>
        disk
          .open(`/${name}`, "write")
          .sync()
          .then(() => order.push(name)),
      ),
    );
    const images = Array.from({ length: 5 }, () => disk.afterPowerLoss().list("/"));
    return { order, images };
  };
  const [first, again, other] = [await run(1), await run(1), await run(2)];
  expect(again).toEqual(first);
  expect(other.order).not.toEqual(first.order);
  expect(other.images).not.toEqual(first.images);
});

test("sparse files of 1 GiB take only the memory that is touched", async () => {
  const before = process.memoryUsage.rss();
  let disk = new SimulatedDisk();
  for (const position of [0, 2 ** 29, 2 ** 30 - 1]) {
    const file = disk.open("/log", "create");
    file.resize(2 ** 30);
    file.reserve(position, 1);
    const mapping = map(disk, "/log", 2 ** 30);
    mapping.view(0, 2 ** 30)[position] = 7;
    await Promise.all([mapping.sync(0, 2 ** 30), disk.syncDirectory("/")]);
    disk = disk.afterPowerLoss();
  }
  const view = map(disk, "/log", 2 ** 30).view(0, 2 ** 30);
  expect([view[0], view[1], view[2 ** 29], view[2 ** 30 - 1]]).toEqual([7, 0, 7, 7]);
  expect(process.memoryUsage.rss() - before).toBeLessThan(2 ** 27);
});
